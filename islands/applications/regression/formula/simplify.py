"""Brings a formula to its normal form, which keeps its values wherever it had any.

Zero coefficients and exponents stay: they mark new parts that are yet to be fitted. A formula with no value anywhere,
such as log(-1), raises ArithmeticError.
"""

import math
from collections.abc import Callable

from islands.applications.regression.formula.tree import (
    ABS,
    COS,
    EXP,
    GROUP,
    LOG,
    NUMBER,
    SIN,
    TANH,
    Factor,
    Sum,
    Term,
    constant,
    flatten,
    raised,
    scaled,
    unflatten,
)
from islands.core.arrays import Floats

_ON_NUMBERS: dict[int, Callable[[float], float]] = {
    GROUP: float,
    SIN: math.sin,
    COS: math.cos,
    EXP: math.exp,
    LOG: math.log,
    TANH: math.tanh,
    ABS: abs,
}
_LARGEST_SHIFT = 20  # exp(x + shift) keeps a larger shift inside, where it guards against overflow


def simplify(terms: Sum) -> Sum:
    """Like terms are merged and sorted, so a constant comes first."""
    found: Sum = []
    for term in terms:
        factors, coefficient = term = _product(term)
        if len(factors) == 1 and factors[0].kind == GROUP and factors[0].exponent == 1:
            found += scaled(factors[0].terms, coefficient)
        else:
            found.append(term)
    merged: Sum = []
    for term in sorted(found):
        if merged and merged[-1].factors == term.factors:
            term = Term(term.factors, term.coefficient + merged.pop().coefficient)
        merged.append(term)
    return merged


def without_zeros(nodes: Floats) -> Floats:
    """The normal form of a flat formula, less the parts whose number is zero or that cancel."""
    while True:
        nodes = flatten(simplify(unflatten(nodes)))
        if nodes[:, NUMBER].all():
            return nodes


def _product(term: Term) -> Term:
    coefficient = term.coefficient
    found: list[Factor] = []
    exponentials: Sum = []
    for factor in term.factors:
        if factor.kind >= 0:
            found.append(factor)
        elif factor.kind == EXP:
            exponentials += scaled(factor.terms, factor.exponent)
        else:
            try:
                factors, scale = _power(factor)
            except ValueError as error:  # the math module's word for a value outside a function's domain
                raise ArithmeticError(error) from None
            coefficient *= scale
            found += [inner for inner in factors if inner.kind != EXP]
            for inner in factors:
                if inner.kind == EXP:
                    exponentials += scaled(inner.terms, inner.exponent)
    if exponentials:
        terms = simplify(exponentials)
        if not terms[0].factors and (len(terms) == 1 or abs(terms[0].coefficient) < _LARGEST_SHIFT):
            coefficient *= math.exp(terms.pop(0).coefficient)
        if terms:
            found.append(Factor(EXP, terms))
    merged: list[Factor] = []
    for factor in sorted(found):
        if merged and merged[-1].kind == factor.kind and merged[-1].terms == factor.terms:
            factor = Factor(factor.kind, factor.terms, factor.exponent + merged.pop().exponent)
            if not factor.exponent:
                continue
        merged.append(factor)
    return Term(merged, coefficient)


def _power(factor: Factor) -> Term:
    kind, exponent = factor.kind, factor.exponent
    terms = simplify(factor.terms)
    if not terms or not terms[-1].factors:
        return constant(math.pow(_ON_NUMBERS[kind](terms[0].coefficient if terms else 0.0), exponent))
    whole = exponent % 1 == 0
    lead = next((term.coefficient for term in reversed(terms) if term.factors and term.coefficient), 1.0)
    if kind == LOG:
        if len(terms) == 1 and lead > 0 and [inner.kind for inner in terms[0].factors] == [EXP]:
            return _power(Factor(GROUP, [*terms[0].factors[0].terms, constant(math.log(lead))], exponent))
        return Term([Factor(kind, terms, exponent)])
    if kind == ABS:
        return Term([Factor(kind, _divided(terms, lead), exponent)], math.pow(abs(lead), exponent))
    if kind == GROUP:
        inner = terms[0].factors
        if len(terms) == 1 and (whole or (len(inner) == 1 and lead > 0 and inner[0].exponent % 2 != 0)):
            return Term(raised(inner, exponent), math.pow(terms[0].coefficient, exponent))
        lead = lead if whole else abs(lead)
        return Term([Factor(kind, _divided(terms, lead), exponent)], math.pow(lead, exponent))
    sign = 1.0
    if lead < 0 and (whole or kind == COS):
        terms, sign = scaled(terms, -1.0), 1.0 if kind == COS else -1.0
    if kind != TANH and whole and not terms[0].factors:
        half_turns = round(terms[0].coefficient / math.pi)
        terms[0] = constant(terms[0].coefficient - half_turns * math.pi)
        sign *= (-1) ** (half_turns % 2)
    return Term([Factor(kind, terms, exponent)], math.pow(sign, exponent))


def _divided(terms: Sum, lead: float) -> Sum:
    """Divides, since multiplying by the inverse might not leave a coefficient of exactly 1."""
    return [Term(factors, coefficient / lead) for factors, coefficient in terms]
