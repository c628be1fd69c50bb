#include "fp8check/reference/eigen.h"
#include "fp8check/reference/gemm.h"

int main() {
  using namespace fp8check::reference;
  const RowMajorMatrix<E4M3> ones = RowMajorMatrix<E4M3>::Constant(2, 40, E4M3(1));
  return gemm({.a = view_of(ones), .b = view_of(ones)}, {})(1, 1) == 40 ? 0 : 1;
}
