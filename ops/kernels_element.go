package ops

var elementVariants = []variant{}
