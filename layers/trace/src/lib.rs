//! Records every call and every command as a timeline in the Chrome trace format.

mod commands;
mod profiling;
mod timeline;

use brolga_layers::{Call, Layer, Shape, status_text};
use serde_json::{Map, Value};

use timeline::{Span, Track, now};

struct Trace;

brolga_layers::export_layer!(Trace);

impl Layer for Trace {
    const NAME: &str = "Brolga trace";

    fn intercept(call: &mut Call<'_>) {
        // A program that hangs or crashes mostly does so in these.
        if call.waits() || call.builds() {
            timeline::flush();
        }
        let start = now();
        let event = commands::forward(call);
        let end = now();

        let (name, category) = (call.entry.name, if call.builds() { "build" } else { "call" });
        timeline::record(Span { name, category, track: Track::ThisThread, start, end, details: details(call) });
        if let Some(event) = event {
            commands::watch(call, event, start..end);
        }
        commands::collect(call);
    }

    fn finish() {
        timeline::finish();
    }
}

/// The arguments and the result.
fn details(call: &Call<'_>) -> Map<String, Value> {
    let address = |word: u64| Value::from(format!("{word:#x}"));
    let mut details = Map::new();
    for (index, (parameter, &word)) in call.entry.parameters.iter().zip(call.arguments()).enumerate() {
        // The count of a list that the driver refused may be wrong.
        let value = match (parameter.shape, call.succeeded().then(|| call.list(index)).flatten()) {
            (Shape::Signed, _) => (word as i32).into(),
            (Shape::Unsigned, _) => word.into(),
            (Shape::Text, _) => call.text(parameter.name).into(),
            (Shape::Sizes, Some(sizes)) => sizes.into(),
            (_, Some(handles)) => handles.iter().copied().map(address).collect(),
            (_, None) => address(word),
        };
        details.insert(parameter.name.into(), value);
    }
    if let Some(status) = call.status() {
        details.insert("status".into(), status_text(status).into());
    }
    if call.entry.result.is_some_and(|shape| shape != Shape::Signed) {
        details.insert("result".into(), address(call.result()));
    }
    if let Some(bytes) = call.kernel_argument() {
        let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
        details.insert("arg_value".into(), format!("0x{digits}").into());
    }
    details
}
