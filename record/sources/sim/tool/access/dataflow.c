/* Turns a block of VEX IR into the dependences that the timing model follows.
 *
 * VEX spells an instruction as several operations, and the model wants one node for each. So a
 * temporary is only described, by the slots that it is made from and its slowest operation, until a
 * later instruction or a register needs it. Flags, the rounding mode and the stack pointer count as
 * always ready. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_guest.h>

enum {
	ADD = 1,
	MULTIPLY = 3,
	FLOAT_ADD = 3,
	FLOAT_MULTIPLY = 4,
	DIVIDE = 14,
	ROOT = 18,
	HELPER = 4
};
enum { REGISTERS = SIM_FIRST_REGISTER + sizeof(VexGuestArchState) / sizeof(ULong) };
_Static_assert((int)REGISTERS <= SIM_FIRST_RESULT, "each register has a slot");

struct value {
	uint16_t inputs[SIM_NODE_INPUTS]; /* SIM_READY where there are fewer */
	uint8_t latency;
	uint16_t instruction; /* that made it */
};

static struct {
	const VexGuestLayout *layout;
	struct value *temps;
	uint16_t registers[REGISTERS]; /* the slot that has each one's value now */
	struct sim_node nodes[SIM_MAX_NODES_OF_BLOCK];
	uint16_t node_count, instructions, loaded; /* the latter is the latest load's slot */
	uint8_t waiting;			   /* instructions that no node has yet let enter */
	Addr ip, repeated; /* of the block, and of its latest instruction if that is a string's */
	Bool branches;
} flow;

void dataflow_begin(const IRSB *in, const VexGuestLayout *layout)
{
	flow.layout = layout;
	SizeT size = in->tyenv->types_used * sizeof(*flow.temps);
	flow.temps = VG_(memset)(LibVEX_Alloc(size + 1), 0, size);
	for (Int i = 0; i < REGISTERS; i++)
		flow.registers[i] = i;
	flow.node_count = flow.instructions = flow.waiting = 0;
	flow.branches = False;
}

static struct value in_slot(uint16_t slot)
{
	return (struct value){ .inputs = { slot } };
}

/* Returns the slot of its result. What does not fit in a block is left out. */
static uint16_t add_node(enum sim_node_kind kind, struct value from)
{
	if (flow.node_count == SIM_MAX_NODES_OF_BLOCK)
		return SIM_READY;
	flow.nodes[flow.node_count] =
		(struct sim_node){ kind, flow.waiting, from.latency,
				   .inputs = { from.inputs[0], from.inputs[1], from.inputs[2] } };
	flow.waiting = 0;
	return SIM_FIRST_RESULT + flow.node_count++;
}

static uint16_t slot_for(struct value value)
{
	if (!value.inputs[0] || (!value.latency && !value.inputs[1]))
		return value.inputs[0];
	return add_node(SIM_NODE_COMPUTE, value);
}

/* The IR is flat, so an operand is a temporary or a constant. */
static struct value value_of(const IRExpr *atom, Bool in_one_slot)
{
	if (!atom || atom->tag != Iex_RdTmp)
		return in_slot(SIM_READY);
	struct value *value = &flow.temps[atom->Iex.RdTmp.tmp];
	if (in_one_slot || value->instruction != flow.instructions)
		*value = in_slot(slot_for(*value));
	return *value;
}

static void add_input(struct value *value, uint16_t slot)
{
	for (Int i = 0; slot && i < SIM_NODE_INPUTS; i++) {
		if (!value->inputs[i] || value->inputs[i] == slot) {
			value->inputs[i] = slot;
			return;
		}
	}
	if (!slot)
		return;
	struct value so_far = *value;
	so_far.latency = 0;
	*value = (struct value){ { add_node(SIM_NODE_COMPUTE, so_far), slot },
				 .latency = value->latency };
}

static void add_operand(struct value *value, const IRExpr *atom)
{
	struct value operand = value_of(atom, False);
	for (Int i = 0; i < SIM_NODE_INPUTS; i++)
		add_input(value, operand.inputs[i]);
	value->latency = VG_MAX(value->latency, operand.latency);
}

/* SIM_READY for a register that is not followed. All parts of a vector have one slot. */
static uint16_t register_at(Int offset)
{
	const VexGuestLayout *layout = flow.layout;
	if (offset == layout->offset_SP || offset == layout->offset_IP)
		return SIM_READY;
#if defined(VGA_amd64) || defined(VGA_arm64)
	if (offset >= (Int)offsetof(VexGuestArchState, guest_CC_OP) &&
	    offset <= (Int)offsetof(VexGuestArchState, guest_CC_NDEP))
		return SIM_READY;
#endif
#if defined(VGA_amd64)
	if (offset == offsetof(VexGuestArchState, guest_SSEROUND))
		return SIM_READY;
	const Int first = offsetof(VexGuestArchState, guest_YMM0), size = sizeof(U256), count = 16;
#elif defined(VGA_arm64)
	const Int first = offsetof(VexGuestArchState, guest_Q0), size = sizeof(U128), count = 32;
#else
	const Int first = 0, size = 1, count = 0;
#endif
	if (offset >= first && offset < first + count * size)
		offset -= (offset - first) % size;
	return SIM_FIRST_REGISTER + offset / sizeof(ULong);
}

/* For an operation of so many operands. Those with three or four round a float. */
static uint8_t latency_of(IROp op, Int operands)
{
	/* clang-format off */
	switch (op) {
	case Iop_DivU32: case Iop_DivS32: case Iop_DivU64: case Iop_DivS64:
	case Iop_DivModU64to32: case Iop_DivModS64to32: case Iop_DivModU128to64: case Iop_DivModS128to64:
	case Iop_DivF32: case Iop_DivF64: case Iop_Div32F0x4: case Iop_Div64F0x2:
	case Iop_Div32Fx4: case Iop_Div32Fx8: case Iop_Div64Fx2: case Iop_Div64Fx4:
		return DIVIDE;
	case Iop_SqrtF32: case Iop_SqrtF64: case Iop_Sqrt32F0x4: case Iop_Sqrt64F0x2:
	case Iop_Sqrt32Fx4: case Iop_Sqrt32Fx8: case Iop_Sqrt64Fx2: case Iop_Sqrt64Fx4:
		return ROOT;
	case Iop_Mul16: case Iop_Mul32: case Iop_Mul64:
	case Iop_MullS32: case Iop_MullU32: case Iop_MullS64: case Iop_MullU64:
	case Iop_Mul16x8: case Iop_Mul16x16: case Iop_Mul32x4: case Iop_Mul32x8:
		return MULTIPLY;
	case Iop_MulF32: case Iop_MulF64: case Iop_Mul32F0x4: case Iop_Mul64F0x2:
	case Iop_Mul32Fx4: case Iop_Mul32Fx8: case Iop_Mul64Fx2: case Iop_Mul64Fx4:
	case Iop_I32StoF64: case Iop_I64StoF64: case Iop_F64toI32S: case Iop_F64toI64S:
	case Iop_F32toF64: case Iop_F64toF32:
		return FLOAT_MULTIPLY;
	case Iop_Add32F0x4: case Iop_Add64F0x2: case Iop_Sub32F0x4: case Iop_Sub64F0x2:
	case Iop_CmpF64:
		return FLOAT_ADD;
	case Iop_32HLto64: case Iop_64HLto128: case Iop_64HLtoV128: case Iop_V128HLtoV256:
		return 0;
	default:
		return operands == 1 ? 0 : operands == 2 ? ADD : operands == 3 ? FLOAT_ADD : FLOAT_MULTIPLY;
	}
	/* clang-format on */
}

static struct value operate(IROp op, Int count, IRExpr *const *operands)
{
	struct value value = { .latency = latency_of(op, count) };
	/* A rounding mode comes first. */
	for (Int i = count > 2; i < count; i++)
		add_operand(&value, operands[i]);
	return value.latency >= DIVIDE ? in_slot(add_node(SIM_NODE_DIVIDE, value)) : value;
}

static struct value combine(IRExpr *const *operands, uint8_t latency)
{
	struct value value = { .latency = latency };
	for (; *operands; operands++)
		add_operand(&value, *operands);
	return value;
}

static struct value evaluate(const IRExpr *expression)
{
	switch (expression->tag) {
	case Iex_Get:
		return in_slot(flow.registers[register_at(expression->Iex.Get.offset)]);
	case Iex_GetI:
		return in_slot(flow.registers[register_at(expression->Iex.GetI.descr->base)]);
	case Iex_Load:
		return in_slot(flow.loaded);
	case Iex_Unop:
		return operate(expression->Iex.Unop.op, 1, &expression->Iex.Unop.arg);
	case Iex_Binop:
		return operate(
			expression->Iex.Binop.op, 2,
			(IRExpr *[]){ expression->Iex.Binop.arg1, expression->Iex.Binop.arg2 });
	case Iex_Triop: {
		const IRTriop *op = expression->Iex.Triop.details;
		return operate(op->op, 3, (IRExpr *[]){ op->arg1, op->arg2, op->arg3 });
	}
	case Iex_Qop: {
		const IRQop *op = expression->Iex.Qop.details;
		if (op->op == Iop_64x4toV256)
			return combine((IRExpr *[]){ op->arg1, op->arg2, op->arg3, op->arg4, NULL },
				       0);
		return operate(op->op, 4, (IRExpr *[]){ op->arg1, op->arg2, op->arg3, op->arg4 });
	}
	case Iex_ITE:
		return combine((IRExpr *[]){ expression->Iex.ITE.cond, expression->Iex.ITE.iftrue,
					     expression->Iex.ITE.iffalse, NULL },
			       ADD);
	case Iex_CCall:
		return combine(expression->Iex.CCall.args, ADD);
	default:
		return value_of(expression, False);
	}
}

static void define(IRTemp temp, struct value value)
{
	value.instruction = flow.instructions;
	if (temp != IRTemp_INVALID)
		flow.temps[temp] = value;
}

static void put(Int offset, const IRExpr *data)
{
	uint16_t reg = register_at(offset);
	/* Clearing the upper part of a vector leaves the rest as late as it was. */
	Bool clears_part =
		data->tag == Iex_Const && reg != SIM_FIRST_REGISTER + offset / sizeof(ULong);
	if (reg && !clears_part)
		flow.registers[reg] = value_of(data, True).inputs[0];
}

/* An instruction that VEX carries out in C. */
static void call_helper(const IRDirty *call)
{
	struct value value = combine(call->args, HELPER);
	for (Int i = 0; i < call->nFxState; i++)
		if (call->fxState[i].fx != Ifx_Write)
			add_input(&value, flow.registers[register_at(call->fxState[i].offset)]);
	value = in_slot(slot_for(value));
	for (Int i = 0; i < call->nFxState; i++)
		if (call->fxState[i].fx != Ifx_Read && register_at(call->fxState[i].offset))
			flow.registers[register_at(call->fxState[i].offset)] = value.inputs[0];
	define(call->tmp, value);
}

static void branch(const IRExpr *on, Addr target)
{
	struct value value = value_of(on, False);
	value.latency = ADD;
	if (add_node(SIM_NODE_BRANCH, value))
		flow.nodes[flow.node_count - 1].target = target;
	flow.branches = True;
}

void dataflow_access(enum sim_node_kind kind, struct sim_site *site, const IRExpr *addr,
		     const IRExpr *data)
{
	struct value from = value_of(addr, False);
	from.inputs[SIM_NODE_INPUTS - 1] =
		data ? value_of(data, True).inputs[0] : from.inputs[SIM_NODE_INPUTS - 1];
	uint16_t slot = add_node(kind, from);
	if (slot)
		flow.nodes[flow.node_count - 1].site = site;
	if (site->op == SIM_LOAD)
		flow.loaded = slot;
}

static void begin_instruction(Addr ip, UInt length)
{
	if (!flow.instructions++)
		flow.ip = ip;
	/* Each round of a string instruction is a block, and no instruction of its own. */
	flow.repeated = opcodes_at(ip, length) == OPCODE_REPEATED_STRING ? ip : 0;
	flow.waiting += !flow.repeated;
}

void dataflow_statement(const IRStmt *statement)
{
	switch (statement->tag) {
	case Ist_IMark:
		begin_instruction(statement->Ist.IMark.addr, statement->Ist.IMark.len);
		break;
	case Ist_WrTmp:
		define(statement->Ist.WrTmp.tmp, evaluate(statement->Ist.WrTmp.data));
		break;
	case Ist_Put:
		put(statement->Ist.Put.offset, statement->Ist.Put.data);
		break;
	case Ist_PutI:
		put(statement->Ist.PutI.details->descr->base, statement->Ist.PutI.details->data);
		break;
	case Ist_LoadG:
		define(statement->Ist.LoadG.details->dst, in_slot(flow.loaded));
		break;
	case Ist_CAS:
		define(statement->Ist.CAS.details->oldLo, in_slot(flow.loaded));
		break;
	case Ist_LLSC:
		define(statement->Ist.LLSC.result, in_slot(flow.loaded));
		break;
	case Ist_Dirty:
		call_helper(statement->Ist.Dirty.details);
		break;
	case Ist_Exit:
		/* A wide round goes where a narrow one does, so this could not tell them apart. */
		if (statement->Ist.Exit.dst->Ico.U64 == flow.repeated)
			break;
		/* A branch goes through the core as one with the comparison before it. */
		if (statement->Ist.Exit.jk == Ijk_Boring && flow.instructions) {
			flow.waiting -= flow.waiting > 1;
			branch(statement->Ist.Exit.guard, statement->Ist.Exit.dst->Ico.U64);
		}
		break;
	default:
		break;
	}
}

static void *keep(const void *bytes, SizeT size)
{
	return size ? VG_(memcpy)(VG_(perm_malloc)(size, sizeof(ULong)), bytes, size) : NULL;
}

void dataflow_end(const IRSB *in, struct sim_block *block)
{
	if (in->next->tag != Iex_Const && in->jumpkind != Ijk_Ret)
		branch(in->next, 0);
	if (flow.waiting)
		add_node(SIM_NODE_COMPUTE, in_slot(SIM_READY));
	/* Copies of other registers go first, while those still have their old values. */
	static struct sim_result results[REGISTERS];
	uint16_t count = 0;
	for (Int computed = 0; computed < 2; computed++)
		for (Int reg = SIM_FIRST_REGISTER; reg < REGISTERS; reg++)
			if (flow.registers[reg] != reg &&
			    computed == (!flow.registers[reg] ||
					 flow.registers[reg] >= SIM_FIRST_RESULT))
				results[count++] = (struct sim_result){ reg, flow.registers[reg] };
	*block = (struct sim_block){ flow.ip,
				     flow.instructions,
				     flow.node_count,
				     count,
				     flow.branches,
				     keep(flow.nodes, flow.node_count * sizeof(*flow.nodes)),
				     keep(results, count * sizeof(*results)) };
}
