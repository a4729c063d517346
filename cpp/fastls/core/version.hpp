#pragma once

namespace fastls {

const char* eigen_version();

}  // namespace fastls
