package ops

var rowVariants = []variant{}
