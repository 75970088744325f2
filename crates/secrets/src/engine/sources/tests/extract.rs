//! One value that is taken both whole and as a JSON object.

use super::*;
use crate::engine::sources::ValueForm;

#[tokio::test(start_paused = true)]
async fn a_value_is_read_once_and_bad_json_fails_only_those_who_extract() {
    let fixture = Fixture::new();
    let extracted = |object: &str| {
        let keys = Keys::named([&"k".to_owned()]).of(ValueForm::JsonObject);
        Seen::of(fixture.ask(object, Wanted { keys, ..whole(&fixture.poller, "json") }))
    };
    let as_stored = || {
        let item = fixture.ask("whole", whole(&fixture.poller, "json")).ok()?;
        Some(item.content.data["value"].expose().to_vec())
    };
    fixture.store.put_value("json", r#"{"k": "1"}"#);
    assert_eq!((as_stored(), extracted("first")), (None, Seen::Waiting));
    sleep(MOMENT).await;
    assert_eq!((extracted("first"), extracted("guest/late")), (value("1"), value("1")));
    assert_eq!(fixture.reads("json"), 1);

    fixture.store.put_value("json", "k=2");
    sleep(INTERVAL).await;
    assert_eq!(extracted("first"), Seen::Failed(Reason::InvalidData));
    assert_eq!(as_stored(), Some(b"k=2".to_vec()));
    fixture.take_requeued();

    fixture.store.put_value("json", r#"{"k": "3"}"#);
    sleep(INTERVAL).await;
    assert_eq!(fixture.take_requeued(), ["first", "late", "whole"]);
    assert_eq!((extracted("first"), fixture.reads("json")), (value("3"), 3));
}
