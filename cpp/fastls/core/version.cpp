#include "fastls/core/version.hpp"

#include <Eigen/Core>

namespace fastls {

const char* eigen_version() { return EIGEN_VERSION_STRING; }

}  // namespace fastls
