package isa

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lines lets a listing be written with | between its lines.
func lines(text string) string { return strings.ReplaceAll(text, "|", "\n") + "\n" }

func TestOneInstruction(t *testing.T) {
	wave64, wave32, xe, xe2, adreno := Widths{64, 32}, Widths{32, 32}, Widths{16, 8}, Widths{32, 16}, Widths{128, 64}
	for _, c := range []struct {
		parse                           Parser
		widths                          Widths
		line                            string
		kind                            Kind
		issued, multiplications, loaded float64
	}{
		{AMD, wave64, "v_fmac_f32_e32 v1, v2, v3 ; 56020702", Multiply, 64, 64, 0},
		{AMD, wave64, "v_mac_f32_e32 v1, v2, v3", Multiply, 64, 64, 0},
		{AMD, wave32, "v_dual_fmac_f32 v1, v2, v3 :: v_dual_fmac_f32 v4, v5, v6", Multiply, 64, 64, 0},
		{AMD, wave32, "v_pk_fma_f16 v1, v2, v3, v1", Multiply, 32, 64, 0},
		{AMD, wave32, "v_dot2c_f32_f16 v1, v2, v3", Multiply, 32, 64, 0},
		{AMD, wave32, "v_dot4_i32_iu8 v1, v2, v3, 0 neg_lo:[1,1,0]", Multiply, 32, 128, 0},
		{AMD, wave32, "v_fma_mix_f32 v1, 1.0, v2, v3 op_sel_hi:[0,1,0]", Vector, 32, 0, 0},
		{AMD, wave32, "v_mad_u32_u24 v1, v2, v3, v4", Vector, 32, 0, 0},
		{AMD, wave64, "v_wmma_f32_16x16x16_f16 v[0:3], v[8:15], v[16:23], v[0:3]", Matrix, 32, 4096, 0},
		{AMD, wave64, "s_add_u32 s1, s1, 4", Scalar, 32, 0, 0},
		{AMD, wave64, "buffer_load_b128 v[0:3], v4, s[0:3], 0 offen", Global, 64, 0, 1024},
		{AMD, wave64, "buffer_load_dwordx3 v[0:2], v4, s[0:3], 0 offen", Global, 64, 0, 768},
		{AMD, wave64, "buffer_load_d16_hi_b16 v0, v4, s[0:3], 0 offen", Global, 64, 0, 128},
		{AMD, wave64, "buffer_load_ubyte v0, v4, s[0:3], 0 offen", Global, 64, 0, 64},
		{AMD, wave64, "s_buffer_load_dwordx4 s[4:7], s[0:3], 0x0", Global, 32, 0, 16},
		{AMD, wave64, "ds_read_b128 v[0:3], v4", Shared, 64, 0, 0},
		{AMD, wave64, "scratch_store_b32 off, v1, s0", Local, 64, 0, 0},
		{AMD, wave64, "s_waitcnt vmcnt(0)|(then repeated 2 times)", Wait, 0, 0, 0},

		{Intel, xe, "mad(16) g2<1>F g2<8,8,1>F g4<8,8,1>F g6<1,1,1>F { align1 1H };", Multiply, 16, 16, 0},
		{Intel, xe, "mad(8) g2<1>UD g2<8,8,1>UD g4<8,8,1>UW g6<1,1,1>UW { align1 1Q };", Vector, 8, 0, 0},
		{Intel, xe, "mul(16) g2<1>F g4<8,8,1>F 0x3f000000F /* 0.5F */ { align1 1H };", Vector, 16, 0, 0},
		{Intel, xe, "add(1) g2<1>D g2<0,1,0>D 1D { align1 WE_all 1N };", Scalar, 8, 0, 0},
		{Intel, xe, "dp4a(8) g2<1>D g2<8,8,1>D g4<8,8,1>D g6<1,1,1>D { align1 1Q };", Multiply, 8, 32, 0},
		{Intel, xe2, "dpas.8x8(16) g8<1>F g8<1,1,0>F g24<1,1,0>HF g40<1,1,0>HF { align1 };", Matrix, 16, 8 * 16 * 16, 0},
		{Intel, xe2, "dpas.8x8(16) g8<1>D g8<1,1,0>D g24<1,1,0>B g40<1,1,0>UB { align1 };", Matrix, 16, 8 * 16 * 32, 0},
		{Intel, xe2, "send(32) g8UD g2UD nullUD 0x0 0x0| ugm MsgDesc: ( load, a32, d32, V4, L1 dst_len = 8, src0_len = 2 bti ) BTI 1", Global, 32, 0, 512},
		{Intel, xe2, "send(16) g8UD g2UD nullUD 0x0 0x0| ugm MsgDesc: ( load, a32, d16u32, V1, L1 dst_len = 1, src0_len = 1 bti ) BTI 1", Global, 16, 0, 32},
		{Intel, xe2, "send(1) g8UD g2UD nullUD 0x0 a0.2<0>UD| ugm MsgDesc: ( load, a32, d32, V32, transpose, L1 dst_len = 2, src0_len = 1, ss ) surface_state_index 0", Local, 16, 0, 0},
		{Intel, xe, "send(16) g8UD g2UD nullUD 0x0 0x0| hdc1 MsgDesc: (untyped surface read, Surface = 1, SIMD16, Mask = 0x0) mlen 2 ex_mlen 0 rlen 8", Global, 16, 0, 256},
		{Intel, xe, "send(16) g8UD g2UD nullUD 0x0 0x0| hdc0 MsgDesc: (DC byte scattered read, bti 5, 5) mlen 2 ex_mlen 0 rlen 2", Global, 16, 0, 32},
		{Intel, xe, "send(8) g8UD g2UD nullUD 0x0 0x0| hdc1 MsgDesc: (untyped surface read, Surface = 254, SIMD8, Mask = 0xe) mlen 1 ex_mlen 0 rlen 1", Shared, 8, 0, 0},
		{Intel, xe, "send(8) g8UD g2UD nullUD 0x0 0x0| hdc0 MsgDesc: (DC OWORD block read, bti 253, owords = 2, aligned = 0) mlen 1 ex_mlen 0 rlen 1", Local, 8, 0, 0},
		{Intel, xe, "sync nop(1) null<0,1,0>UB { align1 WE_all 1N $1.dst };", Wait, 0, 0, 0},

		{NVIDIA, wave32, "r1 = ffma.ftz r2 r3 r1 // delay=1", Multiply, 32, 32, 0},
		{NVIDIA, wave32, "r1 = hfma2 r2 r3.xx r1", Multiply, 32, 64, 0},
		{NVIDIA, wave32, "r1 = idp4.i8.i8 r2 r3 rZ", Multiply, 32, 128, 0},
		{NVIDIA, wave32, "r0..4 = hmma.m16n8k16.f32 r4..8 r8..10 r0..4", Matrix, 32, 2048, 0},
		{NVIDIA, wave32, "ur1 = iadd3 ur1 0x1 rZ", Scalar, 32, 0, 0},
		{NVIDIA, wave32, "r0..4 = ld.global.a64.constant.b128 [r4..6], pT", Global, 32, 0, 512},
		{NVIDIA, wave32, "@p0 r0 = ld.global.a64.constant.u16 [r4..6], pT", Global, 32, 0, 64},
		{NVIDIA, wave32, "r0..4 = ldsm.16.m8n8.x4 [r4]", Shared, 32, 0, 0},
		{NVIDIA, wave32, "st.local.strong.cta.b32 [rZ+0x4] r1", Local, 32, 0, 0},

		{Apple, wave32, " 0: ba00 ffma $r1, $r2h, r3, r1", Multiply, 32, 32, 0},
		{Apple, wave32, " 0: 0500 load r4_r5_r6, du0, 5, lsl 2, i32, xyz, a", Global, 32, 0, 384},
		{Apple, wave32, " 0: 3500 stack_load r1, 16, i32, x, a", Local, 32, 0, 0},
		{Apple, wave32, " 0: 6900 lload r1l_r1h, r2l, 0, i16, xy| 0: 0500 load r4, du0, 5, i32, x, a", Shared, 32, 0, 0}, // the preamble is left out

		{Qualcomm, adreno, "(sy)(rpt3)mad.f32 r0.x, (r)r1.x, r2.x, (last)(r)r0.x", Multiply, 512, 512, 0},
		{Qualcomm, adreno, "@const(c4.x) 0x3f000000, 0x0, 0x0, 0x0|mul.f r0.x, r1.x, c4.x", Vector, 128, 0, 0},
		{Qualcomm, adreno, "add.u r48.x, r48.x, 1", Scalar, 64, 0, 0},
		{Qualcomm, adreno, "isam.v.base0 (u16)(xy)hr2.x, r1.x, s#0, t#0", Global, 128, 0, 512},
		{Qualcomm, adreno, "ldib.b.untyped.1d.u32.4.imm.base0 r4.x, r1.x, 2", Global, 128, 0, 2048},
		{Qualcomm, adreno, "stp.u32 p[r1.x], r2.x, 1", Local, 128, 0, 0},
	} {
		got := c.parse(lines(c.line), c.widths).Whole()
		others := got.Counts
		others[c.kind] = 0
		assert.Positive(t, got.Counts[c.kind], c.line)
		assert.Zero(t, others, c.line)
		assert.Equal(t, []float64{c.issued, c.multiplications, c.loaded}, []float64{got.Issued, got.multiplications[got.strongest()], got.Loaded}, c.line)
	}
}

// Each listing has a loop of unknown length. A turn has one arm with a load of 16 bytes and
// one with a load of 4, and then turns an inner loop of one multiply-add four times.
func TestTheSameLoopFromEachCompiler(t *testing.T) {
	for name, c := range map[string]struct {
		parse   Parser
		listing string
	}{
		"AMD, under masks": {AMD, `BB1:|s_cmp_ge_u32 s0, s1|s_cbranch_scc1 BB9|BB2:|s_and_saveexec_b32 s2, vcc_lo|s_cbranch_execz BB4
			BB3:|buffer_load_b32 v0, v4, s[4:7], 0|BB4:|s_and_not1_b32 exec_lo, s2, exec_lo|s_cbranch_execz BB6
			BB5:|buffer_load_b128 v[0:3], v4, s[4:7], 0|BB6:|s_mov_b32 s3, 0|s_branch BB8
			BB7:|v_fmac_f32 v5, v6, v7|s_add_u32 s3, s3, 2|BB8:|s_cmp_lt_u32 s3, 8|s_cbranch_scc1 BB7|s_branch BB1|BB9:|s_endpgm`},
		"AMD, with copies between the arms": {AMD, `BB1:|s_cbranch_scc1 BB9|s_cbranch_execz BB3|buffer_load_b32 v0, v4, s[4:7], 0|s_branch BB4
			BB3:|s_mov_b32 s8, s9|BB4:|s_andn2_b32 exec_lo, -1, exec_lo|s_cbranch_execz BB6|buffer_load_b128 v[0:3], v4, s[4:7], 0
			BB6:|v_fmac_f32 v5, v6, v7|v_add_nc_u32_e32 v8, 1, v8|v_cmp_ge_u32_e32 vcc_lo, 3, v8|s_cbranch_vccnz BB6|s_branch BB1|BB9:|s_endpgm`},
		"Intel": {Intel, `LABEL0:|(+f0.0) break(32) JIP: LABEL5 UIP: LABEL5|(+f0.0) if(32) JIP: LABEL1 UIP: LABEL2
			send(32) g8UD g2UD|ugm MsgDesc: ( load, a32, d32, V1, dst_len = 1, bti )|else(32) JIP: LABEL2 UIP: LABEL2
			LABEL1:|send(32) g8UD g2UD|ugm MsgDesc: ( load, a32, d32, V4, dst_len = 4, bti )|LABEL2:|endif(32) JIP: LABEL5
			LABEL3:|cmp.ge.f0.0(32) null<1>UD g3<8,8,1>UD 0x00000010UD|(+f0.0) break(32) JIP: LABEL4 UIP: LABEL4
			mad(32) g4<1>F g4<8,8,1>F g5<8,8,1>F g6<1,1,1>F|add(32) g3<1>D g3<8,8,1>D 4D|LABEL4:|while(32) JIP: LABEL3
			LABEL5:|while(32) JIP: LABEL0|nop(1)`},
		"NVIDIA": {NVIDIA, `block.u 0 L0 [] -> {|bra !up0 L9|} -> [1, 9]|block 1 L1 [0] -> {|@!p0 bra pT L3|} -> [2, 3]
			block 2 L2 [1] -> {|r0 = ld.global.a64.constant.b32 [r4..6], pT|bra pT L4|} -> [4]
			block 3 L3 [1] -> {|r0..4 = ld.global.a64.constant.b128 [r4..6], pT|} -> [4]
			block 4 L4 [2, 3, 4] -> {|r6 = ffma.ftz r0 r1 r6|r8 = iadd3 r7 0x1 rZ|r7 = mov r8|p0 = isetp.ge.u32 r7 0x4|@!p0 bra pT L4|} -> [5, 4]
			block 5 L5 [4] -> {|bra pT L0|} -> [0]|block 9 L9 [0] -> {|exit|} -> []`},
		"Apple": {Apple, `0: 00 while r1, r2, 1, ult|2: 00 jmp_none 22|4: 00 if r3l, 0, 1, ine|6: 00 load r4, du0, r1, i32, x, a
			8: 00 else 0.0, 0.0, 1, feq|a: 00 load r4_r5_r6_r7, du0, r1, i32, xyzw, a|c: 00 pop_exec 1
			e: 00 while r8, 4, 1, ult|10: 00 ffma r9, r4, r5, r9|12: 00 iadd r8, r8, 1|14: 00 jmp_any -6|16: 00 pop_exec 1
			18: 00 jmp_any -24|1a: 00 pop_exec 1|1c: 00 stop`},
		"Qualcomm": {Qualcomm, `@const(c4.x) 0x00000400, 0x00000100, 0x0, 0x0|l0:|br p0.x, #l9|br !p0.y, #l1|isam.v.base0 (u32)(x)r0.x, r1.x, s#0, t#0|jump #l2
			l1:|isam.v.base0 (u32)(xyzw)r0.x, r1.x, s#0, t#0|l2:|mad.f32 r2.x, r0.x, r0.y, r2.x|add.u r3.x, (last)r3.x, c4.y
			(nop3) cmps.u.lt p0.x, r3.x, c4.x|br p0.x, #l2|jump #l0|l9:|end`},
	} {
		loop, found := c.parse(lines(c.listing), Widths{32, 32}).MainLoop()
		require.True(t, found, name)
		assert.Equal(t, []int{4}, loop.Inner, name)
		assert.Equal(t, []float64{4 * 32, 10 * 32, 1}, []float64{loop.Useful, loop.Loaded, loop.Counts[Global]}, name)
	}
}

func TestWhatCountsOfAMainLoop(t *testing.T) {
	fma := func(n int) string { return strings.Repeat("v_fmac_f32 v0, v1, v2|", n) }
	mul := func(n int) string { return strings.Repeat("v_mul_f32 v0, v1, v2|", n) }
	loop := func(label, body string) string { return label + ":|" + body + "s_cbranch_scc1 " + label + "|" }
	skippable := func(body string) string { return "s_cbranch_scc0 X|" + body + "X:|" }
	either := func(a, b string) string { return "s_cbranch_scc0 X|" + a + "s_branch Y|X:|" + b + "Y:|" }
	const load, store = "buffer_load_b32 v0, v1|", "ds_store_b32 v0, v1|"
	const other, dot = "v_mov_b32 v0, v1|", "v_dot4_i32_iu8 v0, v1, v2, v0|"
	for name, c := range map[string]struct {
		listing              string
		useful, instructions float64
		isNested             bool
	}{
		"scales are not useful":              {loop("A", fma(36)), 32, 37, false},
		"three rows are":                     {loop("A", fma(50)), 48, 51, false},
		"so is the start of a dot product":   {loop("A", mul(8)+fma(24)), 32, 33, false},
		"rescaling is not, however much":     {loop("A", mul(16)+fma(32)), 32, 49, false},
		"nor are floats beside integer dots": {loop("A", fma(20)+dot+dot), 8, 23, false},
		"a mask is rare":                     {loop("A", fma(8)+skippable(other+other)), 8, 10, false},
		"so is rescaling":                    {loop("A", fma(8)+skippable(mul(8))), 8, 10, false},
		"guarded multiply-adds are not":      {loop("A", fma(4)+skippable(fma(4))), 8, 10, false},
		"nor is a guarded store":             {loop("A", fma(8)+skippable(other+store)), 8, 12, false},
		"a remainder's loop is passed over":  {loop("A", fma(4)) + loop("B", fma(16)), 16, 17, false},
		"so is the longer of equals":         {loop("A", fma(18)+other) + loop("B", fma(16)), 16, 17, false},
		"an edge's narrower load is rare":    {loop("A", fma(8)+either(load+load, "s_cbranch_scc0 Z|"+load+"Z:|")), 8, 13, false},
		"so is a slower way to load as much": {loop("A", fma(8)+either(load, other+other+load)), 8, 12, false},
		"so is a shuffle's fallback":         {loop("A", fma(8)+either("v_mov_b32_dpp v0, v1|", store+"s_barrier|")), 8, 12, false},
		"two ways to stage count half each":  {loop("A", fma(8)+either(store, other+other+other+store)), 8, 13, false},
		"a denser inner loop takes over":     {loop("A", fma(16)+strings.Repeat(other, 8)+loop("B", fma(8))), 8, 9, true},
		"a thinner one gets no credit":       {loop("A", fma(32)+loop("B", fma(24)+other+other)), 32, 60, false},
		"scaling makes no outer loop denser": {loop("A", mul(8)+fma(8)+other+loop("B", fma(8)+other)), 8, 10, true},
	} {
		got, found := AMD(lines(c.listing+"s_endpgm"), Widths{32, 32}).MainLoop()
		require.True(t, found, name)
		assert.Equal(t, []any{c.useful, c.instructions, c.isNested}, []any{got.Useful / 32, got.Issued / 32, got.IsNested}, name)
	}
	for _, listing := range []string{"", fma(8) + "s_endpgm", loop("A", other) + "s_endpgm"} {
		_, found := AMD(lines(listing), Widths{32, 32}).MainLoop()
		assert.False(t, found, listing)
	}
}
