#include "qmac_driver.h"

#define REGISTER(npu, name) ((npu)->registers[QMAC_REGISTER_##name / 4])

static uint8_t *at(const qmac_network *network, uint32_t place) {
  const uint8_t *base = place & QMAC_IN_CONSTANTS ? network->constants : network->arena;
  return (uint8_t *)(uintptr_t)base + (place & ~QMAC_IN_CONSTANTS);
}

static uint32_t word(const uint8_t *words, uint32_t index) {
  const uint8_t *bytes = words + 4 * index;
  return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void copy_bytes(uint8_t *target, const uint8_t *source, uint32_t count) {
  while (count--) *target++ = *source++;
}

void *qmac_data(const qmac_network *network, const qmac_tensor *tensor) {
  return at(network, tensor->place);
}

/* The processor's operators. */

static void copy(const qmac_network *network, const uint8_t *table, uint32_t count) {
  for (; count--; table += 4 * 6) {
    uint32_t source = word(table, 0), target = word(table, 1), bytes = word(table, 2);
    for (uint32_t repeats = word(table, 3); repeats--;) {
      copy_bytes(at(network, target), at(network, source), bytes);
      source += word(table, 4);
      target += word(table, 5);
    }
  }
}

/* The table has the lowest code, NaN's, and the first float that gives each of the other 255. */
static uint8_t quantize(uint32_t bits, const uint8_t *table) {
  const int32_t size = (int32_t)(bits & 0x7FFFFFFF), rank = bits >> 31 ? -size : size;
  uint32_t steps = 0;
  if (size > 0x7F800000) return (uint8_t)word(table, 1);
  for (uint32_t bit = 128; bit; bit >>= 1)
    if (rank >= (int32_t)word(table, 1 + steps + bit)) steps += bit;
  return (uint8_t)(word(table, 0) + steps);
}

/* The product, in the format of a if b is Q0.31. Ties go up. */
static int64_t times(int64_t a, int64_t b) { return (a * b + (1 << 30)) >> 31; }

/* 1 / a, from Q1.31 in [1, 2) to Q0.31, by three steps of Newton's division in Q2.29. */
static int64_t reciprocal(int64_t a) {
  const int64_t one = 1 << 29, half = a >> 1;
  int64_t x = (48 * one + 8) / 17 + times(half, -((32 * one + 8) / 17));
  for (int step = 0; step < 3; step++) x += 4 * times(x, one - times(half, x));
  return 2 * x < INT32_MAX ? 2 * x : INT32_MAX;
}

/* The table has the lowest code, and the exponential of each distance below the largest input. */
static void softmax(uint8_t *y, const uint8_t *x, uint32_t width, const uint8_t *table) {
  const uint8_t lowest = (uint8_t)word(table, 0), *exponentials = table + 4;
  uint32_t largest = 0, length = 0;
  uint64_t total = 0; /* Q12.19 */
  for (uint32_t i = 0; i < width; i++)
    if ((uint32_t)(x[i] ^ lowest) > largest) largest = x[i] ^ lowest;
  for (uint32_t i = 0; i < width; i++)
    total += (word(exponentials, largest - (x[i] ^ lowest)) + (1 << 11)) >> 12;
  while (total >> length) length++;
  const int64_t inverse = reciprocal((int64_t)((total << (63 - length)) >> 31));
  for (uint32_t i = 0; i < width; i++) {
    const int64_t share = times(word(exponentials, largest - (x[i] ^ lowest)), inverse);
    const int64_t steps = ((share >> (length + 2)) + 1) >> 1; /* 256ths */
    y[i] = (uint8_t)((steps < 255 ? steps : 255) ^ lowest);
  }
}

/* The NPU. */

static uint32_t on_bus(const qmac_npu *npu, const void *pointer) {
  return npu->bus_address ? npu->bus_address(pointer) : (uint32_t)(uintptr_t)pointer;
}

static int is_addressable(const qmac_npu *npu, const uint8_t *start, uint32_t bytes) {
  const uint64_t first = npu->bus_address ? npu->bus_address(start) : (uintptr_t)start;
  return (first + bytes - (bytes > 0)) >> 32 == 0;
}

static qmac_result check(const qmac_npu *npu, const qmac_network *network) {
  if (REGISTER(npu, IDENTITY) != QMAC_NPU_IDENTITY) return QMAC_NO_NPU;
  if (REGISTER(npu, VERSION) != network->version || network->version != QMAC_NPU_VERSION)
    return QMAC_WRONG_VERSION;
  if (REGISTER(npu, ARRAY) != network->array || REGISTER(npu, MEMORY) != network->memory)
    return QMAC_WRONG_SIZES;
  if (REGISTER(npu, STATUS) & QMAC_STATUS_BUSY) return QMAC_BUSY;
  if (on_bus(npu, network->arena) % QMAC_COMMAND_BYTES ||
      !is_addressable(npu, network->arena, network->arena_bytes) ||
      !is_addressable(npu, network->constants, network->constant_bytes))
    return QMAC_BAD_ADDRESS;
  for (uint32_t i = 0; i < network->step_count; i++)
    if (network->steps[i].action == QMAC_APPLICATION && !npu->application)
      return QMAC_NEEDS_APPLICATION;
  return QMAC_OK;
}

qmac_result qmac_load(qmac_npu *npu, const qmac_network *network) {
  const qmac_result result = check(npu, network);
  npu->network = result == QMAC_OK ? network : NULL;
  if (result != QMAC_OK) return result;
  for (uint32_t i = 0; i < network->command_count; i++) {
    qmac_command command;
    copy_bytes((uint8_t *)&command, (const uint8_t *)&network->commands[i], sizeof command);
{% for name in commands.TENSORS %}
    command.{{ name }} = on_bus(npu, at(network, command.{{ name }}));
{% endfor %}
    copy_bytes(network->arena + i * sizeof command, (const uint8_t *)&command, sizeof command);
  }
  if (npu->clean) npu->clean(network->constants, network->constant_bytes);
  return QMAC_OK;
}

void qmac_interrupt(qmac_npu *npu) { REGISTER(npu, INTERRUPT) = 0; }

static qmac_result run_commands(qmac_npu *npu, uint32_t first, uint32_t count) {
  const qmac_network *network = npu->network;
  int sleeps = npu->wait != NULL;
  uint32_t status;
  if (REGISTER(npu, STATUS) & QMAC_STATUS_BUSY) return QMAC_BUSY;
  if (npu->clean) npu->clean(network->arena, network->arena_bytes);
  QMAC_BARRIER();
  REGISTER(npu, COMMANDS) = on_bus(npu, network->arena) + first * QMAC_COMMAND_BYTES;
  REGISTER(npu, COUNT) = count;
  REGISTER(npu, CONTROL) = QMAC_CONTROL_START;
  REGISTER(npu, INTERRUPT) = sleeps ? QMAC_INTERRUPT_ENABLE : 0;
  while (!((status = REGISTER(npu, STATUS)) & QMAC_STATUS_DONE))
    if (sleeps && npu->wait(npu)) {
      REGISTER(npu, CONTROL) = QMAC_CONTROL_ABORT;
      sleeps = 0;
    }
  REGISTER(npu, INTERRUPT) = 0;
  REGISTER(npu, CONTROL) = QMAC_CONTROL_ACKNOWLEDGE;
  QMAC_BARRIER();
  if (npu->invalidate) npu->invalidate(network->arena, network->arena_bytes);

  npu->cycles += REGISTER(npu, CYCLES);
  npu->overflows += REGISTER(npu, OVERFLOWS);
  npu->acc_overflows += REGISTER(npu, ACC_OVERFLOWS);
  npu->command = first + REGISTER(npu, COMPLETED);
  npu->cause = (qmac_cause)((status & QMAC_STATUS_CAUSE) >> QMAC_STATUS_CAUSE_SHIFT);
  return npu->cause == QMAC_CAUSE_NONE ? QMAC_OK : QMAC_STOPPED;
}

static qmac_result run_step(qmac_npu *npu, const qmac_step *step) {
  const uint8_t *x = at(npu->network, step->source), *table = at(npu->network, step->table);
  uint8_t *y = at(npu->network, step->target);
  const uint32_t width = step->width;
  switch (step->action) {
    case QMAC_COMMANDS:
      return run_commands(npu, step->source, step->count);
    case QMAC_APPLICATION:
      return npu->application(npu, step) ? QMAC_APPLICATION_FAILED : QMAC_OK;
    case QMAC_COPY:
      copy(npu->network, table, step->count);
      break;
    case QMAC_LOOK_UP:
      for (uint32_t i = 0; i < step->count; i++)
        copy_bytes(y + i * width, table + x[i] * width, width);
      break;
    case QMAC_QUANTIZE:
      for (uint32_t i = 0; i < step->count; i++) y[i] = quantize(word(x, i), table);
      break;
    case QMAC_SOFTMAX:
      for (uint32_t i = 0; i < step->count; i++)
        softmax(y + i * width, x + i * width, width, table);
      break;
  }
  return QMAC_OK;
}

qmac_result qmac_run(qmac_npu *npu) {
  qmac_result result = npu->network ? QMAC_OK : QMAC_NOT_LOADED;
  npu->cycles = npu->overflows = npu->acc_overflows = 0;
  for (uint32_t i = 0; result == QMAC_OK && i < npu->network->step_count; i++)
    result = run_step(npu, &npu->network->steps[i]);
  return result;
}
