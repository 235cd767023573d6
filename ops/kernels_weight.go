package ops

var weightVariants = []variant{}
