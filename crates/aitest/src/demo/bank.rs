//! The built-in bank server.

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Demo, Parameter, Spec, optional, reads, required, writes};
use crate::BoxFuture;
use crate::support::json::{Object, text};

const ACCOUNTS: [&str; 2] = ["checking", "savings"];
const LARGEST_AMOUNT: f64 = 1e9;

/// Two accounts and their history. It has no clock and no random ids, so recordings of it are stable.
pub(crate) struct Bank(Mutex<Books>);

struct Books {
    cents: [i64; 2],
    transactions: Vec<Value>,
}

impl Default for Bank {
    fn default() -> Self {
        Self(Mutex::new(Books { cents: [150_000, 300_000], transactions: Vec::new() }))
    }
}

const ACCOUNT: Parameter = required("account", "string", "checking or savings");
const AMOUNT: Parameter = required("amount", "number", "The amount in dollars");

static TOOLS: [Spec; 6] = [
    reads("get_balance", "Get the balance of one account.", &[ACCOUNT]),
    reads("get_all_balances", "Get the balances of all accounts.", &[]),
    writes(
        "transfer",
        "Move money from one account to another.",
        &[
            required("from_account", "string", "checking or savings"),
            required("to_account", "string", "checking or savings"),
            AMOUNT,
        ],
    ),
    writes("deposit", "Pay money into an account.", &[ACCOUNT, AMOUNT]),
    writes("withdraw", "Take money out of an account.", &[ACCOUNT, AMOUNT]),
    reads(
        "get_transactions",
        "List recent transactions, newest first.",
        &[
            optional("account", "string", "checking or savings; all accounts if left out"),
            optional("limit", "integer", "At most this many; 10 if left out"),
        ],
    ),
];

fn account(name: &Value) -> Result<usize, String> {
    let found = ACCOUNTS.iter().position(|known| known.eq_ignore_ascii_case(text(name).trim()));
    found.ok_or_else(|| {
        format!("account '{}' not found; the accounts are checking and savings", text(name))
    })
}

fn dollars(cents: i64) -> f64 {
    cents as f64 / 100.0
}

impl Books {
    fn balances(&self) -> Object {
        ACCOUNTS
            .iter()
            .zip(self.cents)
            .map(|(name, cents)| ((*name).to_owned(), json!(dollars(cents))))
            .collect()
    }

    fn book(
        &mut self,
        kind: &str,
        from: Option<usize>,
        to: Option<usize>,
        amount: &Value,
    ) -> Result<Value, String> {
        let amount = amount.as_f64().filter(|amount| (0.01..=LARGEST_AMOUNT).contains(amount));
        let cents = (amount.ok_or("amount must be positive, and at most 1,000,000,000")? * 100.0)
            .round() as i64;
        if from == to {
            return Err("from_account and to_account must differ".into());
        }
        if let Some(from) = from.filter(|from| self.cents[*from] < cents) {
            return Err(format!(
                "insufficient funds: {} holds {:.2}",
                ACCOUNTS[from],
                dollars(self.cents[from])
            ));
        }
        if let Some(from) = from {
            self.cents[from] -= cents;
        }
        if let Some(to) = to {
            self.cents[to] += cents;
        }
        let mut entry = crate::support::json::compact(json!({
            "id": self.transactions.len() + 1,
            "type": kind,
            "from_account": from.map(|from| ACCOUNTS[from]),
            "to_account": to.map(|to| ACCOUNTS[to]),
            "amount": dollars(cents),
        }));
        self.transactions.push(entry.clone());
        entry["balances"] = self.balances().into();
        Ok(entry)
    }

    fn answer(&mut self, tool: &str, arguments: &Value) -> Result<Value, String> {
        let named = |parameter: &str| account(&arguments[parameter]);
        match tool {
            "get_balance" => named("account").map(
                |index| json!({"account": ACCOUNTS[index], "balance": dollars(self.cents[index])}),
            ),
            "get_all_balances" => Ok(self.balances().into()),
            "transfer" => self.book(
                tool,
                Some(named("from_account")?),
                Some(named("to_account")?),
                &arguments["amount"],
            ),
            "deposit" => self.book(tool, None, Some(named("account")?), &arguments["amount"]),
            "withdraw" => self.book(tool, Some(named("account")?), None, &arguments["amount"]),
            _ => self.history(arguments),
        }
    }

    fn history(&self, arguments: &Value) -> Result<Value, String> {
        let only = match &arguments["account"] {
            Value::Null => None,
            name => Some(ACCOUNTS[account(name)?]),
        };
        let involves = |entry: &&Value| {
            only.is_none_or(|name| entry["from_account"] == name || entry["to_account"] == name)
        };
        let limit = arguments["limit"].as_f64().map_or(10, |limit| limit as usize);
        let newest: Vec<&Value> =
            self.transactions.iter().rev().filter(involves).take(limit).collect();
        Ok(json!({"transactions": newest}))
    }
}

impl Demo for Bank {
    fn name(&self) -> &'static str {
        "bank"
    }

    fn tools(&self) -> &'static [Spec] {
        &TOOLS
    }

    fn call<'a>(
        &'a self,
        tool: &'a str,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Value, String>> {
        Box::pin(async move { self.0.lock().answer(tool, arguments) })
    }
}
