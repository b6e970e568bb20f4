// At sizes that were never tuned, checks each shipped config that is valid there against a plain
// reference, and times the selected one against the fastest of them.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "dispatch.cuh"
#include "reference.cuh"

constexpr int sizes[] = {2,   3,   7,   12,  17,  24,   40,   57,   80,   111,
                         160, 230, 300, 450, 777, 1300, 1800, 3001, 6000, 10000};
constexpr int max_m = 10000, n = MATMUL_0_PROBLEM_N, k = MATMUL_0_PROBLEM_K;
constexpr size_t flush_bytes = size_t(256) << 20;
constexpr int rounds = 15;

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "dispatch: %s\n", cudaGetErrorString(error));
    exit(1);
}

template <typename Element> static Element *allocate(size_t count)
{
    Element *elements;
    check(cudaMalloc(&elements, count * sizeof(Element)));
    return elements;
}

// With values from -scale to scale.
__global__ void fill(half *elements, size_t count, float scale)
{
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long bits = (at + count) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    if (at < count)
        elements[at] = __float2half(scale * ((bits >> 40) / float(1 << 23) - 1));
}

__global__ void count_wrong(unsigned *wrong, const half *found, const half *expected, size_t count)
{
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count)
        return;
    const float x = __half2float(found[at]), y = __half2float(expected[at]);
    if (!(fabsf(x - y) <= 0.005f * (1 + fabsf(y))))
        atomicAdd(wrong, 1);
}

// Reading leaves nothing in L2 that would have to be written back during the next launch.
__global__ void flush_l2(unsigned *sink, const unsigned *zeros)
{
    if (zeros[(size_t)blockIdx.x * blockDim.x + threadIdx.x])
        *sink = 1;
}

static unsigned blocks_for(size_t count)
{
    return (unsigned)((count + 255) / 256);
}

struct Bench {
    half *a = allocate<half>((size_t)max_m * k), *b = allocate<half>((size_t)n * k);
    half *out = allocate<half>((size_t)max_m * n), *expected = allocate<half>((size_t)max_m * n);
    unsigned *zeros = allocate<unsigned>(flush_bytes / 4), *wrong = allocate<unsigned>(1);
    cudaEvent_t start, end;

    Bench()
    {
        fill<<<blocks_for((size_t)max_m * k), 256>>>(a, (size_t)max_m * k, 1.0f);
        fill<<<blocks_for((size_t)n * k), 256>>>(b, (size_t)n * k, 0.05f);
        check(cudaMemset(zeros, 0, flush_bytes));
        check(cudaEventCreate(&start));
        check(cudaEventCreate(&end));
    }

    unsigned wrong_results(const matmul_entry_plan &plan, const Operands &operands)
    {
        const size_t count = (size_t)operands.m * n;
        unsigned found;
        check(cudaMemset(out, 0xff, count * sizeof(half)));
        check(cudaMemset(wrong, 0, sizeof found));
        check(launch(plan, operands));
        count_wrong<<<blocks_for(count), 256>>>(wrong, out, expected, count);
        check(cudaMemcpy(&found, wrong, sizeof found, cudaMemcpyDeviceToHost));
        return found;
    }

    // The median with a cold cache, as in tuning. The flush also hides the host's own delay.
    float time_ms(const matmul_entry_plan &plan, const Operands &operands)
    {
        std::vector<float> times(rounds);
        for (float &time : times) {
            flush_l2<<<blocks_for(flush_bytes / 4), 256>>>(wrong, zeros);
            check(cudaEventRecord(start));
            check(launch(plan, operands));
            check(cudaEventRecord(end));
            check(cudaEventSynchronize(end));
            check(cudaEventElapsedTime(&time, start, end));
        }
        std::sort(times.begin(), times.end());
        return times[rounds / 2];
    }
};

// Returns the selected config's time over the least, and adds to the count of wrong results.
static double try_size(Bench &bench, const matmul_gpu_model *model, int m, size_t &wrong)
{
    const matmul_entry *selected = matmul_select_on(model, m);
    if (!selected) {
        fprintf(stderr, "dispatch: no shipped config is valid at M=%d\n", m);
        exit(1);
    }
    reference<<<dim3(n / 16, m), dim3(32, 16)>>>(bench.expected, bench.a, bench.b, n, k);
    float times[MATMUL_CONFIG_COUNT] = {}, least = INFINITY;
    for (int i = 0; i < model->count; i++) {
        matmul_entry_plan plan;
        if (!matmul_make_plan(&model->entries[i], m, &plan) || times[plan.config_index] > 0)
            continue;
        float *shares = allocate<float>(plan.scratch_bytes.shares / sizeof(float));
        const Operands operands = {bench.out, shares, bench.a, bench.b, m, n, k};
        wrong += bench.wrong_results(plan, operands);
        times[plan.config_index] = bench.time_ms(plan, operands);
        least = std::min(least, times[plan.config_index]);
        check(cudaFree(shares));
    }
    const float own = times[selected->config_index];
    printf("M=%-5d config %d, tuned at M=%-4lld %8.4f ms; the fastest takes %8.4f ms\n", m,
           selected->config_index, selected->problem.M, own, least);
    return own / least;
}

int main()
{
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    const matmul_gpu_model *model = matmul_model_for(gpu.name, 10 * gpu.major + gpu.minor);
    printf("%s, with the configs of %s\n", gpu.name, model->name);

    Bench bench;
    size_t wrong = 0;
    double total = 0;
    for (const int m : sizes)
        total += try_size(bench, model, m, wrong);
    const size_t count = sizeof sizes / sizeof *sizes;
    printf("%zu sizes: %zu wrong results; mean ratio to the fastest shipped config %.3f\n", count,
           wrong, total / count);
    return wrong != 0;
}
