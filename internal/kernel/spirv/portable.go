package spirv

import "slices"

const opImageRead, readWithoutFormatCapability = 98, 55

// makePortable changes, in the module's words, what says nothing about its code and is refused by some devices.
// It returns the language that the module had named.
func (p *parser) makePortable() (language Language) {
	needsCapability := slices.ContainsFunc(p.instructions, p.readsWithoutFormat)
	for _, in := range p.instructions {
		switch o := in.operands; {
		case in.op == opSource:
			if language = Language(o[0]); language > HLSL { // older validators know neither Slang nor WGSL
				o[0] = uint32(UnknownLanguage)
			}
		case in.op == opCapability && o[0] == readWithoutFormatCapability && !needsCapability:
			o[0] = shaderCapability // Slang declares it for an image that is only written
		}
	}
	return language
}

func (p *parser) readsWithoutFormat(in instruction) bool {
	if in.op != opImageRead {
		return false
	}
	t := p.definition(p.definition(in.operands[2]).resultType)
	return t.op != opTypeImage || t.operands[7] == 0
}
