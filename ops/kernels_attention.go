package ops

var attentionVariants = []variant{}
