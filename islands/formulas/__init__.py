"""Formulas: parsed (syntax), put on a tape (lowering), assembled (program) and run by one kernel (interpreter)."""
