#define CHECK(x) \
    report(x)
namespace a { struct Timer { cudaEvent_t e; };
template <class T, int A> __global__ void k(T *w) { used(R"x(})x"); } }
extern "C" void launch(float *w) { a::k<float, 1><<<1, 1>>>(w); }
int main() { CHECK(1'0); /* } */ }
