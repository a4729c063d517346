/// Two numbers of 16 bits in a word of 32, which vectors of floats read in three instructions.
#pragma once

#include "fastls/core/lanes.hpp"

namespace fastls::half_words {

using Floats = packets::packet_traits<float>::type;
using Words = packets::unpacket_traits<Floats>::integer_packet;
inline constexpr int width = packets::unpacket_traits<Floats>::size;

/// The numbers are at most `largest`, and are read back `unit` times as large.
inline constexpr double largest = 32766, unit = 65536;

FASTLS_INLINE Floats upper(Words words) { return packets::pcast<Words, Floats>(words); }
FASTLS_INLINE Floats lower(Words words) { return upper(packets::plogical_shift_left<16>(words)); }

FASTLS_INLINE std::int32_t word_of(double high, double low) {
  // Unlike std::rint, this is vectorised on every instruction set.
  const auto rounded = [](double value) { return (value + 0x1.8p52) - 0x1.8p52; };
  return std::int32_t(rounded(low) + unit * rounded(high - rounded(low) / unit));
}

}  // namespace fastls::half_words
