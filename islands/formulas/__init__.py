"""Formulas: parsed (syntax), lowered onto a tape (lowering), assembled (program) and run by one kernel (interpreter)."""
