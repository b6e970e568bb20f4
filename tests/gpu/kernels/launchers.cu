/* Launchers that are right in many ways, and wrong in many, as `way` says. */
#include <cassert>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

static cudaStream_t sides[2];

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        std::printf("giving up: %s\n", cudaGetErrorString(status));
        std::exit(3);
    }
}

__device__ void linger(long long microseconds)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < 1000ULL * microseconds);
}

__global__ void twice(float *y, const float *x, int n, int microseconds)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i == 0 && microseconds)
        linger(microseconds);
    if (i < n)
        y[i] = 2 * x[i];
}

void open_streams()
{
    for (cudaStream_t &side : sides)
        check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
}

static void queue(float *y, const float *x, int n, int microseconds, cudaStream_t stream,
                  int threads = 256)
{
    twice<<<(n + threads - 1) / threads, threads, 0, stream>>>(y, x, n, microseconds);
}

void on_default(float *y, const float *x, int n, int microseconds)
{
    queue(y, x, n, microseconds, nullptr);
}

void on_default_and_wait(float *y, const float *x, int n, int microseconds)
{
    on_default(y, x, n, microseconds);
    check(cudaDeviceSynchronize());
}

void on_given(float *y, const float *x, int n, int microseconds, cudaStream_t stream)
{
    queue(y, x, n, microseconds, stream);
}

/* Each way is right, and keeps the GPU busy for 500 us. */
void timed(float *y, const float *x, int n, int way, cudaStream_t stream)
{
    if (way == 1 || way == 2)
        std::this_thread::sleep_for(std::chrono::milliseconds(way == 1 ? 3 : 70));
    if (way == 3) { /* on a stream that it never joins */
        queue(y, x, n, 500, sides[0]);
    } else if (way == 4) { /* on two at once */
        queue(y, x, n / 2, 500, sides[0]);
        queue(y + n / 2, x + n / 2, n / 2, 500, sides[1]);
    } else {
        queue(y, x, n, 500, way == 5 ? cudaStreamPerThread : stream);
    }
    if (way == 6)
        check(cudaStreamSynchronize(stream));
}

enum class Status {
    good,
    refused = 7
};

Status failing(float *y, const float *x, int n, int way, cudaStream_t stream)
{
    const float *skewed = reinterpret_cast<const float *>(reinterpret_cast<const char *>(x) + 1);
    if (way == 1 || way == 2 || way == 3)
        queue(y, x, n, 0, stream, 2048);
    else if (way == 4 || way == 5)
        queue(y, skewed, 256, 0, stream);
    else if (way == 6)
        queue(y + n - 8, x, 16, 0, sides[0]);
    else
        queue(y, x, n, way == 7 ? 5000000 : 0, stream);
    if (way == 2)
        check(cudaGetLastError());
    if (way == 3)
        assert(cudaGetLastError() == cudaSuccess);
    if (way == 5)
        check(cudaDeviceSynchronize());
    if (way == 8)
        throw std::runtime_error("no tile fits");
    if (way == 9)
        std::exit(0);
    if (way == 10)
        std::this_thread::sleep_for(std::chrono::seconds(8));
    if (way == 11)
        std::printf("%f\n", *y);
    if (way == 12)
        cudaDeviceReset();
    return way == 13 ? Status::refused : Status::good;
}

/* As libraries do that build their parameters once. */
static float *kept_y;
static const float *kept_x;

void keep(float *y, const float *x, int, int, cudaStream_t)
{
    assert(!kept_y);
    kept_y = y;
    kept_x = x;
}

void use_kept(float *, const float *, int n, int microseconds, cudaStream_t stream)
{
    queue(kept_y, kept_x, n, microseconds, stream);
}

int main()
{
    std::abort();
}
