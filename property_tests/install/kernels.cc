#include <cstring>

#include "fp8check/kernels/linear.h"

// A refusal needs no GPU.
int main() { return std::strcmp(fp8check::kernels::linear_forward({.m = -1}).argument, "m"); }
