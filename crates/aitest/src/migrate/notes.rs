//! What the user is told: each thing that was not carried over, and what the environment must hold.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use super::node::Node;
use crate::support::text;
use crate::writer::code::{Code, Part};

/// Code, or a sentence on why there is none and one on what to do.
pub(super) type Carried<T = Code> = Result<T, String>;

#[derive(Default)]
pub(super) struct Notes {
    left: RefCell<BTreeSet<(PathBuf, u64, String)>>,
    environment: RefCell<BTreeSet<String>>,
}

impl Notes {
    pub(super) fn add(&self, at: &Node, note: impl Into<String>) {
        self.left.borrow_mut().insert((at.file.to_path_buf(), at.line, note.into()));
    }

    /// Lists the problem for all of the node, and gives a statement that fails until it is dealt with.
    pub(super) fn unfinished(&self, at: &Node, problem: &str) -> Code {
        at.dismiss();
        self.add(at, problem);
        let message = format!("Not carried over from {}:{}: {problem}", at.file_name(), at.line);
        Code::call("pytest.fail", vec![Code::Prose(vec![Part::Text(message)])])
    }

    pub(super) fn reads_environment(&self, name: &str) {
        self.environment.borrow_mut().insert(name.to_owned());
    }
}

impl fmt::Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (left, environment) = (self.left.borrow(), self.environment.borrow());
        if !environment.is_empty() {
            let names = text::list(environment.iter());
            writeln!(f, "The tests read these environment variables: {names}")?;
        }
        if left.is_empty() {
            return f.write_str("Everything was carried over.");
        }
        write!(f, "\nNot carried over:")?;
        for (file, line, note) in left.iter() {
            write!(f, "\n  {}:{line}: {note}", text::printable(&file.to_string_lossy()))?;
        }
        Ok(())
    }
}
