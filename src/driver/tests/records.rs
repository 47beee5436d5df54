use std::{fs, os::unix::fs::PermissionsExt};

use super::*;
use crate::runs::{Store, Unavailable};

fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(&home(folder.path()));
    (folder, store)
}

fn service(folder: &tempfile::TempDir) -> RunService {
    RunService::new(&home(folder.path()))
}

#[test]
fn the_record_is_saved_after_every_call_locked_and_private() {
    let ((folder, store), run) = (store(), ask(settings()));
    let (id, mut saved) = (run.id.clone(), Vec::new());
    let mut inspect = |event| {
        if let Event::Finished(_) = event {
            let record = store.load(&id).unwrap();
            saved.push((record.status, record.calls.len()));
            assert!(store.delete(&id).unwrap_err().to_string().contains("still running"));
        }
    };
    let run = drive(service(&folder).start(run, true).unwrap(), &mut council(), &mut inspect).unwrap();
    assert_eq!(saved, [1, 2, 3, 4, 5].map(|calls| (Status::Running, calls)));
    assert_eq!(store.load(&id).unwrap(), run);
    assert_eq!(fs::metadata(store.path(&id)).unwrap().permissions().mode() & 0o777, 0o600);
    store.delete(&id).unwrap();
    assert_eq!(fs::read_dir(store.path(&id).parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn an_interrupted_run_keeps_its_finished_calls_and_can_go_on_from_them() {
    let (folder, store) = store();
    let run = drive(
        service(&folder).start(ask(settings()), true).unwrap(),
        &mut council().on("consult:legal", Reply::Interrupted),
        &mut |_| {},
    )
    .unwrap();
    let record = store.load(&run.id).unwrap();
    assert_eq!(record.status, Status::Interrupted);
    assert_eq!(record.calls.iter().map(|call| call.stop).collect::<Vec<_>>(), [Stop::End, Stop::End, Stop::Cancelled]);
    let mut backend = council();
    assert_eq!(backend.drive(record).unwrap().answer.as_deref(), Some(ANSWER));
    assert_eq!(backend.keys(), [vec!["consult:legal", "consult:finance"], vec!["synthesis"]]);
}

#[test]
fn a_record_left_running_by_a_dead_process_reads_as_interrupted() {
    let ((_folder, store), run) = (store(), ask(settings()));
    store.lease(&run.id).unwrap().save(&run).unwrap();
    assert_eq!(store.load(&run.id).unwrap().status, Status::Interrupted);
}

#[test]
fn a_record_that_cannot_be_saved_costs_the_user_no_answer() {
    let ((folder, store), run) = (store(), ask(settings()));
    let blocker = store.path(&run.id).with_extension("draft");
    let run = drive(service(&folder).start(run, true).unwrap(), &mut council(), &mut |_| _ = fs::create_dir(&blocker))
        .unwrap();
    assert_eq!((run.status, run.answer.as_deref()), (Status::Degraded, Some(ANSWER)));
    assert!(run.warnings[0].starts_with("The record is incomplete"));
}

#[test]
fn an_id_is_found_by_its_start_or_end_and_is_never_a_path() {
    let (_folder, store) = store();
    for id in ["20270101-aaa", "20270102-abb"] {
        store.lease(id).unwrap().save(&Run { id: id.into(), ..ask(settings()) }).unwrap();
    }
    assert_eq!(
        ["last", "20270101", "abb"].map(|given| store.resolve(given).unwrap()),
        ["20270102-abb", "20270101-aaa", "20270102-abb"]
    );
    assert!(["2027", "", "../runs/20270101-aaa"].iter().all(|given| store.resolve(given).is_err()));
}

#[test]
fn redaction_masks_the_stream_and_every_save_but_not_what_the_models_see() {
    let (folder, store) = store();
    let private = "Write to billing@example.com or ring (202) 555-0142 today.";
    let run = Run::new(Mode::Experts, private, Settings { redact: true, ..settings() });
    let mut backend = (council().says("plan", &plan(&["legal"], false).replace("A legal matter?", private)))
        .says("consult:legal", private)
        .says("synthesis", &ANSWER.replace("Buy it.", private));
    let (path, mut seen) = (store.path(&run.id), String::new());
    let mut listen = |event| seen += &format!("{event:?}{}", fs::read_to_string(&path).unwrap_or_default());
    let record = drive(service(&folder).start(run.clone(), true).unwrap(), &mut backend, &mut listen).unwrap();
    assert!(!format!("{seen}{record:?}").contains("billing@") && !seen.contains("555-0"));
    assert!(backend.request("consult:legal").messages[1].content.ends_with(private) && record.id == run.id);

    let (_, streamed) = backend.stream(run);
    assert!(streamed.len() > 5 && streamed.concat().ends_with("Write to [email] or ring [phone] today."));
    assert_eq!(Some(streamed.concat()), record.answer);
    let service = service(&folder);
    for job in [service.resume(&record.id), service.redo(&record.id, "legal", None, None)] {
        assert!(job.err().unwrap().to_string().contains("is redacted"));
    }
}

#[test]
fn a_run_is_locked_from_before_it_is_read_until_it_ends_so_a_deleted_one_stays_gone() {
    let (folder, store) = store();
    let (service, mut stopping) = (service(&folder), council().on("consult:legal", Reply::Interrupted));
    let id = drive(service.start(ask(settings()), true).unwrap(), &mut stopping, &mut drop).unwrap().id;
    let delete = || service.delete(vec![id.clone()], false, |_| {});
    let is_running = |error: Option<anyhow::Error>| matches!(error.unwrap().downcast(), Ok(Unavailable::Running(_)));

    let reading = |run| {
        assert!(is_running(delete().err()));
        Ok(run)
    };
    drop(service.reopen(&id, reading).unwrap());
    let waiting = service.resume(&id).unwrap();
    assert!(is_running(delete().err()) && is_running(service.resume(&id).err()));
    assert_eq!(drive(waiting, &mut council(), &mut drop).unwrap().status, Status::Complete);

    delete().unwrap();
    assert!(matches!(service.resume(&id).err().unwrap().downcast(), Ok(Unavailable::Missing(_))));
    assert_eq!(fs::read_dir(store.path(&id).parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn no_run_of_a_family_is_deleted_while_one_of_them_is_running() {
    let (folder, store) = store();
    let service = service(&folder);
    let first = drive(service.start(ask(settings()), true).unwrap(), &mut council(), &mut drop).unwrap();
    let redo = service.redo(&first.id, "legal", None, None).unwrap();
    redo.save(&redo.run).unwrap();
    assert!(service.delete(vec![first.id], true, |_| {}).unwrap_err().is::<Unavailable>());
    assert_eq!(store.ids().unwrap().len(), 2);
}
