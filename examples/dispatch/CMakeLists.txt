cmake_minimum_required(VERSION 3.20)
set(CMAKE_CUDA_ARCHITECTURES 80 90 CACHE STRING "Compute capabilities to compile for")
project(dispatch CUDA)

# Configure with -DISOTUNE_MODE=tune to add this machine's GPU to the lock file.
set(ISOTUNE_MODE lock CACHE STRING "Where winners come from: tune, best (the store) or lock")
find_package(isotune 0.1 REQUIRED)

isotune_add_kernel(matmul_tuned JOB matmul.json LOCK isotune.lock ALL_DEVICES)
add_executable(dispatch main.cu)
target_compile_features(dispatch PRIVATE cuda_std_17)
target_link_libraries(dispatch PRIVATE matmul_tuned)
