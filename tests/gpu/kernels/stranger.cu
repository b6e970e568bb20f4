// Another program, which keeps every GPU busy with short kernels for ten seconds.
#include <chrono>
#include <cstdio>

__global__ void wait_cycles(long long cycles)
{
    for (const long long start = clock64(); clock64() - start < cycles;)
        ;
}

static bool load_each_device(int devices)
{
    for (int device = 0; device < devices; device++) {
        cudaSetDevice(device);
        wait_cycles<<<256, 256>>>(2000000);
    }
    return cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
}

int main()
{
    using std::chrono::steady_clock;
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || !load_each_device(devices))
        return 1;
    std::puts("busy");
    std::fflush(stdout);
    const auto end = steady_clock::now() + std::chrono::seconds(10);
    while (steady_clock::now() < end)
        if (!load_each_device(devices))
            return 1;
    return 0;
}
