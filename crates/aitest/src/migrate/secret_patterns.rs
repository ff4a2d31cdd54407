//! How a secret is recognised. In each pattern, the first group that takes part is the secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::secret_names;
use crate::support::text::regex;

/// The end of a name that says that its value is a secret. `key` alone is most often a table's.
const NAME: &str = r"(?:
    (?:api|access|secret|private|license)[-_]?key | token | secret
    | pass(?:word|wd|phrase|code) | [-_]auth | [-_](?:pass|pwd|pat) | credentials? | authorization | cookie
)";

/// Makes a secret of what is only called a key.
const LONG_WORD: &str = r"(?-u:[\w+/=-]{16,})";

const SCHEME: &str = r"(?:(?:bearer|basic|token)\s+)?";

/// Keys that their vendors mark, signed tokens, and private keys.
const FORMAT: &str = r"(?-u:
    \b(?:sk|xai|pplx)-[\w-]{16,}[A-Z0-9][\w-]*
    | \b(?:gh[pousr]|github_pat|gsk|hf|npm|[sr]k_(?:live|test))_[A-Za-z0-9]{20,}\w*
    | \b(?:glpat|xox[abprs])-[\w-]{20,}
    | \bAIza[\w-]{35} | \bya29\.[\w-]{20,} | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | \beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+
    | -----BEGIN[A-Z\ ]*PRIVATE\ KEY----- (?su:.*?) -----END[A-Z\ ]*PRIVATE\ KEY-----
)";

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

pub(super) fn is_secret_variable(name: &str, value: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!(r"(?ix)^[^=]*(?:{NAME}= | key={LONG_WORD}$)")));
    // What is only called a key has to be long, which the pattern asks.
    let is_named_so = secret_names::is_secret(name) && !name.to_ascii_lowercase().contains("key");
    is_named_so || PATTERN.is_match(&format!("{name}={value}"))
}

/// The words that nobody would type: long ones in which the kind of character keeps changing.
pub(super) fn random_words(text: &str) -> Vec<&str> {
    let is_random = |word: &&str| {
        let kinds: Vec<_> =
            word.chars().map(|c| (c.is_ascii_digit(), c.is_ascii_uppercase())).collect();
        let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
        // Hashes and UUIDs name things far more often than they open them.
        let is_hex = word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        !is_hex && kinds.contains(&(true, false)) && 5 * changes >= 2 * word.len()
    };
    regex!(r"[A-Za-z0-9_+-]{16,}={0,2}")
        .find_iter(text)
        .map(|word| word.as_str())
        .filter(is_random)
        .collect()
}

pub(super) fn whole() -> &'static Regex {
    regex!(r"(?s)(\S(?:.*\S)?)")
}

pub(super) fn header() -> &'static Regex {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        compile(&format!(r"(?isx)^\s*[\w-]*(?:{NAME}|key|auth)[\w-]*\s*:\s*{SCHEME}(.*\S)"))
    });
    &PATTERN
}

/// In an address or on a command line: a flag, an assignment, or a quoted header or JSON field.
pub(super) fn inline() -> &'static Regex {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        compile(&format!(
            r#"(?ix)
            (?: \bbearer\s+ | [?&](?:key|sig|code)= | (?:^|\s)--?(?:key|[\w-]*{NAME})\s+ | {NAME}= )
            (?: "{SCHEME}([^"]+)" | '{SCHEME}([^']+)' | ( [^\s'"&-][^\s'"&]* ) )
            | (?:-key\s+|key=) ['"]? ({LONG_WORD})
            | ['"][\w-]*{NAME}(?:\\?['"])? \s*:\s* (?:\\?['"])? {SCHEME} ( [^\s'"\\][^'"\\]* )"#
        ))
    });
    &PATTERN
}

/// What is a secret wherever it stands. A key may have been pasted into a template's braces.
pub(super) fn anywhere() -> &'static Regex {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        compile(&format!(
            r"(?x) ( \{{\{{\s*{FORMAT}\s*\}}\}} | {FORMAT} ) | ://[^\s/:@]*:([^\s/@]+)@"
        ))
    });
    &PATTERN
}
