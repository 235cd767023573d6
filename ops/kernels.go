package ops

import "slices"

// variants lists every built-in kernel.
var variants = slices.Concat(elementVariants, rowVariants, matMulVariants, weightVariants, attentionVariants)
