/* Firmware that runs each sample, and sends out the outputs and what the last step read. */

#include "net.h"
#include "samples.h" /* SAMPLES, and `samples`: the bytes of every input of each */

enum { SEND, EXIT, START, CLEAN, INVALIDATE };
static volatile uint32_t *const devices = (volatile uint32_t *)0x20000000;
static volatile int interrupted;
static uint32_t interrupts;

static void clean(const void *start, size_t bytes) {
  devices[START] = (uintptr_t)start;
  devices[CLEAN] = bytes;
}

static void invalidate(void *start, size_t bytes) {
  devices[START] = (uintptr_t)start;
  devices[INVALIDATE] = bytes;
}

static uint32_t bus_address(const void *pointer) { return BUS_BASE + (uintptr_t)pointer; }

static int wait(qmac_npu *npu) {
  (void)npu;
  while (!interrupted && !GIVES_UP) {}
  interrupted = 0;
  return GIVES_UP;
}

static int maximum(qmac_npu *npu, const qmac_step *step) {
  const int8_t *a = qmac_data(npu->network, &step->inputs[0]);
  const int8_t *b = qmac_data(npu->network, &step->inputs[1]);
  int8_t *y = qmac_data(npu->network, &step->outputs[0]);
  for (uint32_t i = 0; i < step->outputs[0].bytes; i++) y[i] = a[i] > b[i] ? a[i] : b[i];
  return 0;
}

static qmac_npu npu = {
    .registers = (volatile uint32_t *)0x40000000,
    .clean = clean,
    .invalidate = invalidate,
    .bus_address = bus_address,
};

void on_interrupt(void) {
  qmac_interrupt(&npu);
  interrupted = 1;
  interrupts++;
}

static void send(const void *start, uint32_t bytes) {
  for (uint32_t i = 0; i < bytes; i++) devices[SEND] = ((const uint8_t *)start)[i];
}

int main(void) {
  const qmac_network *network = &net_network;
  const uint8_t *next = samples;
  if (SLEEPS) npu.wait = wait;
  if (HAS_MAXIMUM) npu.application = maximum;
  qmac_result result = qmac_load(&npu, network);
  for (int sample = 0; sample < SAMPLES && result == QMAC_OK; sample++) {
    for (uint32_t input = 0; input < network->input_count; input++) {
      uint8_t *x = qmac_data(network, &network->inputs[input]);
      for (uint32_t i = 0; i < network->inputs[input].bytes; i++) x[i] = *next++;
    }
    if ((result = qmac_run(&npu)) != QMAC_OK) break;
    for (uint32_t output = 0; output < network->output_count; output++)
      send(qmac_data(network, &network->outputs[output]), network->outputs[output].bytes);
    const qmac_step *last = &network->steps[network->step_count - 1];
    if (last->action == QMAC_SOFTMAX) send(network->arena + last->source, last->count * last->width);
  }
  const uint32_t report[] = {npu.cause, npu.cycles, interrupts};
  send(report, sizeof report);
  return result;
}
