// Eigen's F32 GEMM, compiled once for each instruction set. The build renames Eigen's namespace
// each time, so that the linker cannot mix the variants' templates.
#include <Eigen/Core>

void FP8CHECK_EIGEN_GEMM(const float* a, const float* b, float* out, int size) {
  const Eigen::Map<const Eigen::MatrixXf> left(a, size, size);
  const Eigen::Map<const Eigen::MatrixXf> right(b, size, size);
  Eigen::Map<Eigen::MatrixXf>(out, size, size).noalias() = left.transpose() * right;
}
