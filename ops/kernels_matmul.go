package ops

var matMulVariants = []variant{}
