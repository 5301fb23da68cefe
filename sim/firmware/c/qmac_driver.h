/* The NPU's driver: freestanding C99 for a little-endian processor, with no allocation. */

#ifndef QMAC_DRIVER_H
#define QMAC_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#include "qmac_npu.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Define these to put a network's arrays in sections that the NPU can reach, or for a compiler
 * that lacks GCC's attributes. The arena must be aligned to QMAC_COMMAND_BYTES. */
#ifndef QMAC_ARENA
#define QMAC_ARENA __attribute__((aligned(QMAC_COMMAND_BYTES)))
#endif
#ifndef QMAC_CONSTANTS
#define QMAC_CONSTANTS __attribute__((aligned(16)))
#endif
/* Keeps accesses to memory and to the registers in order. */
#ifndef QMAC_BARRIER
#define QMAC_BARRIER() __sync_synchronize()
#endif

/* A place is an offset into a network's arena or, with this bit, into its constants. */
#define QMAC_IN_CONSTANTS 0x80000000u

typedef enum {
  QMAC_OK,
  QMAC_NO_NPU,             /* the identity register is not the NPU's */
  QMAC_WRONG_VERSION,      /* the network was compiled for another version of the NPU */
  QMAC_WRONG_SIZES,        /* or for other sizes */
  QMAC_BAD_ADDRESS,        /* the arena is misaligned, or the NPU cannot address the network */
  QMAC_NEEDS_APPLICATION,  /* a layer is left to `application`, and there is none */
  QMAC_APPLICATION_FAILED, /* `application` did not return 0 */
  QMAC_NOT_LOADED,         /* qmac_load has not succeeded */
  QMAC_BUSY,               /* the NPU is running something else */
  QMAC_STOPPED             /* the NPU stopped early: see `cause` and `command` */
} qmac_result;

typedef struct {
  uint32_t place, bytes;
  const char *type; /* such as "int8" */
  uint32_t axes, shape[{{ max_axes }}];
  float scale; /* 0 unless the whole tensor has one scale */
  int32_t zero_point;
} qmac_tensor;

typedef enum {
  QMAC_COMMANDS,   /* the NPU runs `count` commands, from number `source` */
  QMAC_COPY,       /* `table` lists `count` strided copies */
  QMAC_LOOK_UP,    /* `count` codes each choose `width` bytes of `table` */
  QMAC_QUANTIZE,   /* `count` floats become codes */
  QMAC_SOFTMAX,    /* over `count` rows of `width` codes */
  QMAC_APPLICATION /* your code computes `outputs` from `inputs` */
} qmac_action;

typedef struct {
  qmac_action action;
  int32_t layer;    /* its number in the model file; of the first, if there are several */
  const char *kind; /* such as "CONV_2D" */
  uint32_t source, target, table, count, width;
  uint32_t input_count, output_count;
  const qmac_tensor *inputs, *outputs;
} qmac_step;

typedef struct {
  uint32_t version, array, memory; /* what the NPU's registers of these names must hold */
  const uint8_t *constants;
  uint8_t *arena;
  uint32_t constant_bytes, arena_bytes;
  uint32_t command_count, step_count, input_count, output_count;
  const qmac_command *commands;
  const qmac_step *steps;
  const qmac_tensor *inputs, *outputs;
} qmac_network;

typedef struct qmac_npu qmac_npu;
struct qmac_npu {
  volatile uint32_t *registers;

  /* Hooks, any of which may be NULL. */
  void (*clean)(const void *start, size_t bytes); /* write the data cache back to memory */
  void (*invalidate)(void *start, size_t bytes);  /* drop what the data cache holds */
  uint32_t (*bus_address)(const void *pointer);   /* if the NPU sees memory elsewhere */
  /* With `wait`, the driver enables the interrupt in place of polling. It must return once
   * qmac_interrupt has been called, even if that was earlier. If it returns other than 0, as on a
   * timeout, the run is aborted. */
  int (*wait)(qmac_npu *npu);
  int (*application)(qmac_npu *npu, const qmac_step *step);
  void *context; /* yours */

  /* What the driver keeps. The counts are of the last run, summed over its starts. */
  const qmac_network *network;
  uint32_t cycles, overflows, acc_overflows;
  qmac_cause cause;
  uint32_t command;
};

/* Check the network against the hardware, and set its commands up in its arena. */
qmac_result qmac_load(qmac_npu *npu, const qmac_network *network);

/* Run one inference of the loaded network. Its inputs may be overwritten. */
qmac_result qmac_run(qmac_npu *npu);

/* Call this from the interrupt's handler. It lowers the interrupt. */
void qmac_interrupt(qmac_npu *npu);

/* A tensor's elements. Only the inputs of a step can be constants, which must not be written. */
void *qmac_data(const qmac_network *network, const qmac_tensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
