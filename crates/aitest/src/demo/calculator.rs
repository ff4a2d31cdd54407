//! Arithmetic with the usual precedence, in which `-2^2` is -4 and `2^3^2` is 512.

use std::iter::Peekable;
use std::vec::IntoIter;

use crate::support::text::regex;

const DEEPEST: usize = 100;

pub(super) fn evaluate(expression: &str) -> Result<f64, String> {
    let tokens = regex!(r"[\d.]+(?:[eE][-+]?\d+)?|\*\*|\S")
        .find_iter(expression)
        .map(|token| token.as_str());
    let mut parser = Parser { tokens: tokens.collect::<Vec<_>>().into_iter().peekable() };
    let value = parser.binding_at_least(0, 0)?;
    match parser.tokens.next() {
        Some(token) => Err(format!("unexpected {token:?}")),
        None if value.is_finite() => Ok(value),
        None => Err("the result is not a finite number".into()),
    }
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<&'a str>>,
}

impl Parser<'_> {
    fn binding_at_least(&mut self, least: u8, depth: usize) -> Result<f64, String> {
        if depth > DEEPEST {
            return Err("the expression is nested too deeply".into());
        }
        let mut left = match self.tokens.next().ok_or("the expression ends too early")? {
            "-" => -self.binding_at_least(3, depth + 1)?,
            "+" => self.binding_at_least(3, depth + 1)?,
            "(" => {
                let inner = self.binding_at_least(0, depth + 1)?;
                self.tokens.next_if_eq(&")").ok_or("a parenthesis is not closed")?;
                inner
            }
            token => token.parse().map_err(|_| {
                format!("unexpected {token:?}; use numbers, + - * / % ^ and parentheses")
            })?,
        };
        loop {
            let (binding, right_binding) = match self.tokens.peek() {
                Some(&("+" | "-")) => (1, 2),
                Some(&("*" | "/" | "%")) => (2, 3),
                Some(&("^" | "**")) => (3, 3),
                _ => return Ok(left),
            };
            let Some(operator) = self.tokens.next_if(|_| binding >= least) else { return Ok(left) };
            let right = self.binding_at_least(right_binding, depth + 1)?;
            left = match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                "/" | "%" if right == 0.0 => return Err("division by zero".into()),
                "/" => left / right,
                "%" => left - right * (left / right).floor(),
                _ => left.powf(right),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::support::arbitrary::for_all;

    #[test]
    fn precedence_is_that_of_mathematics() {
        let cases = [
            ("2+3*4", 14.0),
            ("-2^2", -4.0),
            ("2^3^2", 512.0),
            ("2**-1", 0.5),
            ("10-4-3", 3.0),
            ("(1+2)*3", 9.0),
            ("-7%3", 2.0),
        ];
        for (expression, value) in cases {
            assert_eq!(evaluate(expression), Ok(value), "{expression}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for expression in ["", "1+", "(1", "1)", "1/0", "a", "1..2", "9^999", &"(".repeat(100_000)]
        {
            assert!(evaluate(expression).is_err(), "{expression}");
        }
    }

    /// An expression with no more parentheses than it needs. Its value is NaN if any part is not finite.
    #[derive(Clone, Debug)]
    struct Term {
        text: String,
        binding: u8,
        value: f64,
    }

    impl Term {
        fn number(number: u8) -> Self {
            Self { text: number.to_string(), binding: 5, value: f64::from(number) }
        }

        fn as_operand(&self, least: u8) -> String {
            if self.binding < least { format!("({})", self.text) } else { self.text.clone() }
        }

        fn negated(self) -> Self {
            Self { text: format!("-{}", self.as_operand(3)), binding: 3, value: -self.value }
        }

        fn joined(&self, operator: char, other: &Self) -> Self {
            let (a, b) = (self.value, other.value);
            let (binding, left, right, value) = match operator {
                '+' => (1, 1, 2, a + b),
                '-' => (1, 1, 2, a - b),
                '*' => (2, 2, 3, a * b),
                '/' => (2, 2, 3, a / b),
                _ => (4, 5, 3, a.powf(b)),
            };
            let finite = a.is_finite() && b.is_finite() && value.is_finite();
            Self {
                text: format!("{} {operator}{}", self.as_operand(left), other.as_operand(right)),
                binding,
                value: if finite { value } else { f64::NAN },
            }
        }
    }

    #[test]
    fn an_expression_has_the_value_of_the_tree_that_it_was_written_from() {
        let terms = (1..10_u8).prop_map(Term::number).prop_recursive(4, 16, 2, |inner| {
            let operator = prop::sample::select(vec!['+', '-', '*', '/', '^']);
            prop_oneof![
                1 => inner.clone().prop_map(Term::negated),
                4 => (inner.clone(), operator, inner).prop_map(|(a, operator, b)| a.joined(operator, &b)),
            ]
        });
        for_all(1000, terms, |term| {
            if term.value.is_finite() {
                assert_eq!(evaluate(&term.text), Ok(term.value));
            }
        });
    }
}
