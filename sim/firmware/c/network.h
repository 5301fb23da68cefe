/* A network for the {{ program.build }},
 * under the profile {{ program.profile }}. */

#ifndef {{ name | upper }}_NETWORK_H
#define {{ name | upper }}_NETWORK_H

#include "qmac_driver.h"

#ifdef __cplusplus
extern "C" {
#endif

{% for role, tensors in (("INPUT", program.inputs), ("OUTPUT", program.outputs)) %}
{% for tensor in tensors %}
#define {{ name | upper }}_{{ role }}_{{ loop.index0 }}_BYTES {{ tensor.bytes }} /* {{ tensor.type }}, {{ tensor.shape | join(" x ") }} */
{% endfor %}
{% endfor %}

extern const qmac_network {{ name }}_network;

#ifdef __cplusplus
}
#endif

#endif
