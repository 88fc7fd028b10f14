/* Reads a GDN fixture, and checks its outputs against the per-token recurrence.
 * It takes the layout from docs/gdn-fixture.md, and assumes a little-endian machine. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *file;

static void give_up(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(2);
}

/* A bfloat16 is the upper half of a float. */
static float *take(size_t count, size_t width) {
    float *values = calloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        if (fread((char *)&values[i] + 4 - width, width, 1, file) != 1) give_up("truncated");
    return values;
}

static int differs(double actual, double expected) {
    return !(fabs(actual - expected) <= fabs(expected) / 200 + 1e-4);
}

int main(int argc, char **argv) {
    int32_t n[6];
    if (argc < 2 || !(file = fopen(argv[1], "rb")) || fread(n, 4, 6, file) != 6) give_up("no header");
    size_t B = n[0], T = n[1], H = n[2], DK = n[3], DV = n[4], S = n[5], N = (T + S - 1) / S;
    size_t tokens = B * T * H, state = DK * DV;
    float *g = take(tokens, 4), *q = take(tokens * DK, 2), *k = take(tokens * DK, 2);
    float *v = take(tokens * DV, 2), *beta = take(tokens, 4), *g_cumsum = take(tokens, 4);
    float *a_sol = take(tokens * S, 2), *h_initial = take(B * H * state, 2);
    float *h_per_chunk = take(B * N * H * state, 2), *h_final = take(B * H * state, 2);
    float *o = take(tokens * DV, 2);
    if (fgetc(file) != EOF) give_up("oversized");

    const char *names[] = {"g_cumsum", "a_sol", "h_per_chunk", "h_final", "o"};
    int wrong[5] = {0};
    for (size_t b = 0; b < B; b++) for (size_t head = 0; head < H; head++) {
        float *h = h_initial + (b * H + head) * state, sum = 0;
        for (size_t t = 0; t < T; t++) {
            size_t at = (b * T + t) * H + head;
            for (size_t i = 0; t % S == 0 && i < state; i++)
                wrong[2] |= differs(h_per_chunk[((b * N + t / S) * H + head) * state + i], h[i]);
            sum = g[at] + (t % S ? sum : 0);
            wrong[0] |= differs(g_cumsum[at], sum);
            wrong[1] |= differs(a_sol[at * S + t % S], beta[at]); /* its diagonal */
            for (size_t j = 0; j < DV; j++) {
                double u = v[at * DV + j], out = 0;
                for (size_t i = 0; i < DK; i++) u -= k[at * DK + i] * h[i * DV + j];
                for (size_t i = 0; i < DK; i++) {
                    h[i * DV + j] = exp(g[at]) * h[i * DV + j] + k[at * DK + i] * beta[at] * u;
                    out += q[at * DK + i] * h[i * DV + j];
                }
                wrong[4] |= differs(o[at * DV + j], out);
            }
        }
        for (size_t i = 0; i < state; i++)
            wrong[3] |= differs(h_final[(b * H + head) * state + i], h[i]);
    }
    int failures = 0;
    for (int i = 0; i < 5; failures += wrong[i++])
        printf("[%s] %s\n", wrong[i] ? "FAIL" : "PASS", names[i]);
    return failures;
}
