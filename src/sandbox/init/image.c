#include "image.h"

__asm__(".pushsection .rodata\n"
        ".global init_image, init_image_size\n"
        "init_image: .incbin \"" INIT_PATH "\"\n"
        "1: .balign 4\n"
        "init_image_size: .int 1b - init_image\n"
        ".popsection\n");
