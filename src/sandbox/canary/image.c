#include "canary.h"

__asm__(".pushsection .rodata\n"
        ".global canary_image, canary_image_size\n"
        "canary_image: .incbin \"" CANARY_PATH "\"\n"
        "1: .balign 4\n"
        "canary_image_size: .int 1b - canary_image\n"
        ".popsection\n");
