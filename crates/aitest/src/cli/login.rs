//! `aitest login`.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::output::say;
use crate::support::runtime::runtime;
use crate::support::{callback, duration, http, json, text};
use crate::tools::OAuth;
use crate::tools::mcp::oauth::log_in;
use crate::{Error, Result};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The server's address, as the tests give it
    url: String,
    /// A scope to ask for; the default is those that the server names
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// The id of a client that is registered already
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// That client's secret; ${VAR} expands
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// The address of a client metadata document
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<String>,
    /// The loopback port for the redirect
    #[arg(long, value_name = "PORT")]
    redirect_port: Option<u16>,
    /// Only print the page to open
    #[arg(long)]
    no_browser: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments {
        url,
        scopes,
        client_id,
        client_secret,
        client_metadata_url,
        redirect_port,
        no_browser,
        json,
    } = arguments;
    let server = http::parse_url(&url, "the server's address")?;
    let settings = OAuth {
        client_id,
        client_secret,
        scopes,
        client_metadata_url,
        redirect_port,
        on_authorize: None,
    };
    if let Some(problem) = settings.problem() {
        return Err(Error::config(format!("the login {problem}")));
    }
    let settings = settings.expanded(&url)?;
    let open_page = callback(move |page: String| {
        let _ = writeln!(std::io::stderr(), "To log in, open this page:\n{page}");
        if !no_browser {
            // A browser in the terminal returns only when it is closed.
            std::thread::spawn(move || webbrowser::open(&page));
        }
    });
    let login = async {
        tokio::time::timeout(TIME_TO_LOG_IN, log_in(&server, &settings, &open_page)).await
    };
    let late = |_| format!("no redirect came within {}", duration::show(TIME_TO_LOG_IN));
    let (file, scopes) = runtime()?
        .block_on(login)
        .map_err(late)
        .flatten()
        .map_err(|problem| Error::config(format!("cannot log in to {url}: {problem}")))?;
    say(match json {
        true => json::write_pretty(
            &json!({"url": url, "scopes": scopes, "file": file.to_string_lossy()}),
        ),
        false => format!(
            "Logged in to {url}, with the scopes: {}\nThe tokens are in {}. Delete it to log out.",
            text::list(&scopes),
            file.display()
        ),
    });
    Ok(0)
}
