//! Scans a line as a shell does, to track which quotes and brackets are open at each character.

use super::shell::Syntax;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Open {
    SingleQuote,
    /// `$'…'`, in which a backslash escapes.
    DollarQuote,
    DoubleQuote,
    /// Also `$(…)`, in which quoting starts afresh.
    Parenthesis,
    Backtick,
    Arithmetic,
    Comment,
}

pub(super) struct Quoting {
    syntax: Syntax,
    open: Vec<Open>,
    /// The last character, unless it was escaped.
    before: Option<char>,
    escaping: bool,
}

impl Quoting {
    pub(super) fn new(syntax: Syntax) -> Self {
        Self { syntax, open: Vec::new(), before: Some('\n'), escaping: false }
    }

    pub(super) fn innermost(&self) -> Option<Open> {
        self.open.last().copied()
    }

    pub(super) fn in_single_quotes(&self) -> bool {
        matches!(self.innermost(), Some(Open::SingleQuote | Open::DollarQuote))
    }

    pub(super) fn in_double_quotes(&self) -> bool {
        self.innermost() == Some(Open::DoubleQuote)
    }

    pub(super) fn in_arithmetic(&self) -> bool {
        self.open.contains(&Open::Arithmetic)
    }

    /// Whether the next character is escaped.
    pub(super) fn is_escaping(&self) -> bool {
        self.escaping
    }

    pub(super) fn pass(&mut self, character: char) {
        if self.escaping {
            self.escaping = false;
            self.before = None;
            return;
        }
        if self.is_escape(character) {
            self.escaping = true;
        } else if self.closes(character) {
            self.open.pop();
        } else {
            self.open.extend(self.opened_by(character));
        }
        self.before = Some(character);
    }

    fn is_escape(&self, character: char) -> bool {
        match (self.syntax, self.innermost()) {
            (_, Some(Open::SingleQuote | Open::Comment)) => false,
            (Syntax::Posix, _) => character == '\\',
            (Syntax::PowerShell, _) => character == '`',
            (Syntax::Cmd, _) => character == '^' && !self.in_double_quotes(),
        }
    }

    fn closes(&self, character: char) -> bool {
        self.innermost().is_some_and(|open| match open {
            Open::SingleQuote | Open::DollarQuote => character == '\'',
            Open::DoubleQuote => character == '"',
            Open::Parenthesis | Open::Arithmetic => character == ')',
            Open::Backtick => character == '`',
            Open::Comment => character == '\n',
        })
    }

    fn opened_by(&self, character: char) -> Option<Open> {
        if self.syntax == Syntax::Cmd {
            return (character == '"').then_some(Open::DoubleQuote);
        }
        if self.in_single_quotes() || self.innermost() == Some(Open::Comment) {
            return None;
        }
        let is_posix = self.syntax == Syntax::Posix;
        match (self.before, character) {
            (Some('$'), '(') => Some(Open::Parenthesis),
            (_, '`') => Some(Open::Backtick),
            _ if self.in_double_quotes() => None,
            (Some('('), '(') if is_posix => Some(Open::Arithmetic),
            (_, '(') => Some(Open::Parenthesis),
            (Some('$'), '\'') if is_posix => Some(Open::DollarQuote),
            (_, '\'') => Some(Open::SingleQuote),
            (_, '"') => Some(Open::DoubleQuote),
            (Some(' ' | '\t' | '\n' | ';'), '#') if !self.in_arithmetic() => Some(Open::Comment),
            _ => None,
        }
    }
}
