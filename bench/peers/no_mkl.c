// Stands in for MKL, which llama.cpp links to and which is many times the size of all the rest.
// It serves only layers on the CPU, so a run that reaches it is not the one to be timed.
#include <stdio.h>
#include <stdlib.h>

void MKL_Set_Num_Threads(int threads) { (void)threads; }

void cblas_sgemm(void) {
	fputs("llama.cpp left a product on the CPU\n", stderr);
	exit(1);
}
