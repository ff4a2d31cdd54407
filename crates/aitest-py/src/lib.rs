//! `pytest_aitest._native`: carries the bridge's messages. `_native.pyi` has the signatures.

use std::ffi::OsString;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aitest::bridge::{self, Matchers};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction};

#[derive(Clone)]
#[pyclass(frozen, from_py_object, module = "pytest_aitest._native")]
struct Handle(bridge::Handle);

type Response = (String, Vec<Handle>);

fn exchange(request: &str, handles: Vec<Handle>, matchers: &Matchers) -> Response {
    let handles: Vec<_> = handles.into_iter().map(|handle| handle.0).collect();
    let (response, made) = bridge::send(request, &handles, matchers);
    (response, made.into_iter().map(Handle).collect())
}

fn no_matchers() -> Matchers {
    Arc::new(|_, _| false)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::Handle;
    use super::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // Windows has no fork.
        if let Ok(register) = module.py().import("os")?.getattr("register_at_fork") {
            let hook =
                PyCFunction::new_closure(module.py(), None, None, |_, _| bridge::after_fork())?;
            register.call((), Some(&[("after_in_child", hook)].into_py_dict(module.py())?))?;
        }
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn send(request: &str, handles: Vec<Handle>) -> Response {
        exchange(request, handles, &no_matchers())
    }

    #[pyfunction]
    fn send_check(request: &str, handles: Vec<Handle>, matchers: Py<PyAny>) -> PyResult<Response> {
        let raised = Arc::new(OnceLock::<PyErr>::new());
        let first_raised = raised.clone();
        let evaluate: Matchers = Arc::new(move |id, value| {
            let answer = Python::attach(|py| matchers.call1(py, (id, value))?.is_truthy(py));
            answer.map_err(|error| first_raised.set(error)).unwrap_or(false)
        });
        let response = exchange(request, handles, &evaluate);
        raised.get().map_or(Ok(response), |error| Err(Python::attach(|py| error.clone_ref(py))))
    }

    #[pyfunction]
    fn send_detached(py: Python<'_>, request: &str, handles: Vec<Handle>) -> Response {
        py.detach(|| exchange(request, handles, &no_matchers()))
    }

    #[pyfunction]
    fn send_interruptibly(
        py: Python<'_>,
        request: &str,
        handles: Vec<Handle>,
    ) -> PyResult<Response> {
        let (sender, receiver) = std::sync::mpsc::channel();
        py.detach(move || {
            std::thread::scope(|threads| {
                threads
                    .spawn(move || sender.send(exchange(request, handles, &no_matchers())).is_ok());
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Ok(response) => return Ok(response),
                        Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                            .inspect_err(|_| bridge::interrupt())?,
                        // The thread has panicked, and the scope passes that on.
                        Err(RecvTimeoutError::Disconnected) => return Ok(Response::default()),
                    }
                }
            })
        })
    }

    #[pyfunction]
    fn interrupt() {
        bridge::interrupt();
    }

    #[pyfunction]
    fn main(py: Python<'_>, argv: Vec<OsString>) -> u8 {
        py.detach(|| aitest::__private::main(argv))
    }
}
