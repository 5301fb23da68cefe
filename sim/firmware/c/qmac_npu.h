/* The NPU's registers and commands. */

#ifndef QMAC_NPU_H
#define QMAC_NPU_H

#include <stdint.h>

#define QMAC_NPU_IDENTITY {{ "0x%08Xu" % registers.IDENTITY }}
#define QMAC_NPU_VERSION {{ registers.VERSION }}
#define QMAC_COMMAND_BYTES {{ commands.COMMAND_BYTES }}u /* a command's size and alignment */
{% for register in registers.REGISTERS.values() %}

#define QMAC_REGISTER_{{ register.name | upper }} {{ "0x%02Xu" % register.offset }} /* {{ register.access }}: {{ register.meaning }} */
{% for field in register.fields %}
{% set macro = ("QMAC_" ~ register.name ~ "_" ~ field.name) | upper %}
#define {{ macro }} {{ "0x%08Xu" % field.mask }} /* {{ field.meaning }} */
{% if field.width > 1 %}
#define {{ macro }}_SHIFT {{ field.low }}
{% endif %}
{% endfor %}
{% endfor %}

typedef enum {
{% for cause, meaning in registers.CAUSES.items() %}
  QMAC_CAUSE_{{ cause.name }} = {{ cause.value }}, /* {{ meaning }} */
{% endfor %}
} qmac_cause;

typedef enum {
{% for opcode, meaning in commands.OPCODES.items() %}
  QMAC_OPCODE_{{ opcode.name }} = {{ opcode.value }}, /* {{ meaning }} */
{% endfor %}
} qmac_opcode;

/* One layer, little-endian. `signed` is a word of C's, so that member is `is_signed`. */
typedef struct {
{% for member in commands.COMMAND %}
  {{ "" if member.signed else "u" }}int{{ 8 * member.size }}_t {{ "is_signed" if member.name == "signed" else member.name }}; /* {{ member.meaning }} */
{% endfor %}
{% set spare = commands.COMMAND_BYTES - commands.COMMAND | sum("size") %}
{% if spare %}
  uint8_t reserved[{{ spare }}];
{% endif %}
} qmac_command;

typedef char qmac_command_has_no_padding[sizeof(qmac_command) == QMAC_COMMAND_BYTES ? 1 : -1];

#endif
