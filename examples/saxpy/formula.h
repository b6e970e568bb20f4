/* The job files do not name this header, yet editing it tunes again. */
#define FORMULA(a, x, y) ((a) * (x) + (y))
