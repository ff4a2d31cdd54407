//! `aitest proxy`, which is the MCP proxy to a client that can only start a program.

use super::proxy::STDIO_VARIABLE;
use crate::support::big_integers;

/// Copies this process's input to the gateway, and the gateway's answers to its output.
pub(crate) fn relay_stdio() -> crate::Result<()> {
    use std::io::Write;
    use std::net::{Ipv4Addr, Shutdown, TcpStream};

    let setting = crate::support::env::var(STDIO_VARIABLE).unwrap_or_default();
    let given =
        setting.split_once(':').and_then(|(port, token)| Some((port.parse::<u16>().ok()?, token)));
    let (port, token) = given.ok_or_else(|| {
        crate::Error::config(format!(
            "{STDIO_VARIABLE} is not set. Start this server with the env \
             of the gateway's mcp_config."
        ))
    })?;
    let connected = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    let mut gateway = connected
        .map_err(|error| crate::Error::io("reach the gateway, whose run may have ended", &error))?;
    gateway.set_nodelay(true)?;
    gateway.write_all(format!("{token}\n").as_bytes())?;
    let mut outgoing = gateway.try_clone()?;
    std::thread::spawn(move || {
        let _ = copy_lines(std::io::stdin().lock(), &mut outgoing, big_integers::mark);
        let _ = outgoing.shutdown(Shutdown::Write);
    });
    Ok(copy_lines(std::io::BufReader::new(gateway), &mut std::io::stdout(), |line| {
        big_integers::unmark(line)
    })?)
}

fn copy_lines(
    from: impl std::io::BufRead,
    to: &mut impl std::io::Write,
    convert: fn(&str) -> std::borrow::Cow<'_, str>,
) -> std::io::Result<()> {
    from.split(b'\n').try_for_each(|line| {
        to.write_all(format!("{}\n", convert(&String::from_utf8_lossy(&line?))).as_bytes())
    })
}
