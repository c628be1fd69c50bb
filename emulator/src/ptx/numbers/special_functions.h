// What the special function unit gives, bit for bit. It takes and gives no subnormal.
#pragma once

namespace fp8check::emulator::ptx {

float unit_ex2(float x);
float unit_lg2(float x);
float unit_rsqrt(float x);
float unit_sqrt(float x);
/// It gives a small input back as it is, a subnormal too.
float unit_tanh(float x);
/// Of an angle in turns.
float unit_sin(float turns);
float unit_cos(float turns);

}  // namespace fp8check::emulator::ptx
