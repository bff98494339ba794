/* The init's executable, as bytes. */
#ifndef SANDBOX_INIT_IMAGE_H
#define SANDBOX_INIT_IMAGE_H

extern const char init_image[];
extern const unsigned init_image_size;

#endif
