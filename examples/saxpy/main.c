#include <stdio.h>

#include "saxpy.h"

int main(void)
{
    static float x[PROBLEM_N], y[PROBLEM_N], out[PROBLEM_N];
    const int n = PROBLEM_N;
    for (int i = 0; i < n; i++) {
        x[i] = i % 100;
        y[i] = 1;
    }
    saxpy(out, 2, x, y, n);

    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += out[i] != 2 * (i % 100) + 1;
    printf("saxpy on the host with ITEMS=%d: %d of %d wrong\n", ITEMS, wrong, n);
    return wrong != 0;
}
