#include "tensor/cpu/blas.h"

#include <cblas.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>

#include "tensor/cpu/few_rows.h"
#include "tensor/cpu/pool.h"

// OpenBLAS's own, in builds that choose their kernels at run time.
extern "C" [[gnu::weak]] void gotoblas_dynamic_quit();
extern "C" [[gnu::weak]] void gotoblas_dynamic_init();

namespace bricks {
namespace {

void prepare_openblas() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Our own pool supplies the threads, on tiles that do not depend on how many there are.
    openblas_set_num_threads(1);
#ifdef __x86_64__
    // On a processor newer than itself, OpenBLAS settles for SSE3 kernels that are six times slower. It chooses again
    // when told to, and heeds this variable. A value that the user gave stays.
    const bool is_lost = std::string_view(openblas_get_corename()) == "Prescott" && __builtin_cpu_supports("avx2");
    if (!is_lost || !gotoblas_dynamic_quit || !gotoblas_dynamic_init) return;
    setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", /*overwrite=*/0);
    gotoblas_dynamic_quit();
    gotoblas_dynamic_init();
#endif
  });
}

// Whether our own loops are the quicker. Up to a million terms, OpenBLAS copies nothing either.
bool has_few_rows([[maybe_unused]] int64_t m, [[maybe_unused]] int64_t n, [[maybe_unused]] int64_t k) {
#ifdef __AVX512F__
  return m <= 256 && n >= 32 && m * n * k > 1'000'000;
#else
  return false;
#endif
}

}  // namespace

void sgemm(int64_t m, int64_t n, int64_t k, MatrixView a, MatrixView b, float* c, int64_t c_leading, bool accumulate) {
  if (!b.transposed && (m == 1 || (!a.transposed && has_few_rows(m, n, k)))) {
    for (int64_t row = 0; row < m && !accumulate; ++row) std::fill_n(c + row * c_leading, n, 0.f);
    return m == 1 ? cpu::add_one_row_product(n, k, a, b, c) : cpu::add_few_rows_product(m, n, k, a, b, c, c_leading);
  }
  prepare_openblas();
  auto order = [](const MatrixView& matrix) { return matrix.transposed ? CblasTrans : CblasNoTrans; };
  auto narrow = [](int64_t count) { return static_cast<blasint>(count); };
  cblas_sgemm(CblasRowMajor, order(a), order(b), narrow(m), narrow(n), narrow(k), 1.f, a.data, narrow(a.leading),
              b.data, narrow(b.leading), accumulate ? 1.f : 0.f, c, narrow(c_leading));
}

double sgemm_gflops(int threads) {
  constexpr int64_t kSize = 1536;
  cpu::ThreadPool pool(threads);
  std::vector<float> operand(kSize * kSize), results(kSize * kSize * pool.threads());
  for (size_t index = 0; index < operand.size(); ++index) operand[index] = static_cast<float>(index % 97) / 97 - 0.5f;
  std::vector<double> rates;
  for (int repeat = 0; repeat < 7; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    pool.for_each(pool.threads(), [&](int64_t thread) {
      sgemm(kSize, kSize, kSize, {operand.data(), kSize}, {operand.data(), kSize}, &results[thread * kSize * kSize],
            kSize);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    rates.push_back(2e-9 * kSize * kSize * kSize * pool.threads() / elapsed.count());
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

std::string blas_description() {
  prepare_openblas();
  return openblas_get_config();
}

}  // namespace bricks
