//! Reports misuse of the OpenCL API that drivers leave undefined, and makes chosen calls fail.
//!
//! A call that could crash or hang the driver is answered with an error code and not passed down.

mod callbacks;
mod faults;
mod launches;
mod objects;
mod report;
mod site;

use brolga_layers::{Call, Layer};

struct Validate;

brolga_layers::export_layer!(Validate);

impl Layer for Validate {
    const NAME: &str = "Brolga validate";

    fn intercept(call: &mut Call<'_>) {
        let checked = callbacks::check(call).and_then(|()| launches::check(call)).and_then(|()| objects::check(call));
        if let Err(status) = checked {
            return call.answer(status);
        }
        if faults::inject(call) {
            return;
        }
        callbacks::forward(call);
        objects::record(call);
        launches::record(call);
    }

    fn finish() {
        objects::report_leaks();
        report::finish();
    }
}
