#include <stdio.h>
#include "word.h"
int main(void) { return puts(WORD) < 0; }
