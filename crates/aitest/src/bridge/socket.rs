//! A connected pair of sockets, which every event loop can wait on.

#[cfg(windows)]
pub(super) use std::net::TcpStream as Stream;
#[cfg(unix)]
pub(super) use std::os::unix::net::UnixStream as Stream;

#[cfg(unix)]
pub(super) fn pair() -> std::io::Result<(Stream, Stream)> {
    Stream::pair()
}

#[cfg(unix)]
pub(super) fn into_raw(socket: Stream) -> i64 {
    std::os::fd::IntoRawFd::into_raw_fd(socket).into()
}

#[cfg(windows)]
pub(super) fn pair() -> std::io::Result<(Stream, Stream)> {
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
