//! A connected pair of sockets, which every event loop can wait on.

#[cfg(windows)]
use std::net::TcpStream as Stream;
#[cfg(unix)]
use std::os::unix::net::UnixStream as Stream;

#[cfg(unix)]
fn pair() -> std::io::Result<(Stream, Stream)> {
    Stream::pair()
}

#[cfg(unix)]
pub(super) fn into_raw(socket: Stream) -> i64 {
    std::os::fd::IntoRawFd::into_raw_fd(socket).into()
}

#[cfg(windows)]
fn pair() -> std::io::Result<(Stream, Stream)> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let near = Stream::connect(listener.local_addr()?)?;
    near.set_nodelay(true)?;
    // Any other program may have connected first.
    loop {
        let (far, peer) = listener.accept()?;
        if peer == near.local_addr()? {
            return Ok((near, far));
        }
    }
}

#[cfg(windows)]
pub(super) fn into_raw(socket: Stream) -> i64 {
    std::os::windows::io::IntoRawSocket::into_raw_socket(socket) as i64
}

/// What writes to one end, and the other end.
pub(super) fn waker() -> std::io::Result<(super::handle::Waker, Stream)> {
    let (mut near, far) = pair()?;
    near.set_nonblocking(true)?;
    // A full socket will wake the front end just as well.
    Ok((Box::new(move || drop(std::io::Write::write(&mut near, &[1]))), far))
}
