use super::*;
use crate::engine::{Hardware, SystemMemory, model::header::Shape, system::hardware::Gpu};

const GB: u64 = 1_000_000_000;

/// The default cabinet on a Mac, from its models' published dimensions: Phi-4, Med42, Saul and Finance.
fn cabinet(finance_bytes: u64) -> Residency {
    let gpu = Gpu { backend: "MTL".into(), name: "Apple M5".into(), memory_bytes: 26_800_000_000 };
    let hardware = Hardware { cpu: "Apple M5".into(), threads: 4, gpu: Some(gpu) };
    let model = |(layers, hidden, feed_forward, kv_heads, vocabulary, tensor_bytes): (u64, _, _, u64, _, _)| {
        let (heads, key_length, kv_bytes_per_token) = (hidden / 128, 128, layers * kv_heads * 512);
        let shape = Shape {
            hidden,
            feed_forward,
            heads,
            key_length,
            kv_bytes_per_token,
            vocabulary,
            tensor_bytes,
            ..Shape::default()
        };
        Footprint::new(&shape, &hardware)
    };
    let files = [
        (40, 5120, 17920, 10, 100_352, 9_050_000_000),
        (32, 4096, 14336, 8, 128_256, 4_920_000_000),
        (32, 4096, 14336, 8, 32_000, 4_370_000_000),
        (36, 4096, 12288, 8, 151_936, finance_bytes),
    ];
    Residency {
        files: files.map(model).into(),
        pinned: Some(0),
        keep_warm: false,
        side_by_side: false,
        max_batch: MAX_BATCH,
    }
}

fn question() -> Vec<Vec<WaitingCall>> {
    let need = WaitingCall::new;
    vec![vec![need(0, 1700)], vec![need(1, 2000), need(2, 2000), need(3, 3600)], vec![need(0, 8500)]]
}

/// The files that are resident at each step.
fn residents(residency: &Residency, budget: u64) -> Vec<Vec<usize>> {
    let steps = residency.plan(&BTreeSet::new(), &question(), budget).unwrap();
    steps.into_iter().map(|(_, step)| step.resident.into_iter().collect()).collect()
}

#[test]
fn a_32_gb_mac_with_a_browser_open_keeps_the_lead_and_swaps_the_seats() {
    let mac = SystemMemory {
        total: 32 << 30,
        others: 13 * GB,
        gpu_limit: Some(26_800_000_000),
        container_limit: None,
        wired: None,
    };
    assert_eq!(
        residents(&cabinet(8_710_000_000), mac.budget(None).bytes),
        [vec![0], vec![0, 1], vec![0, 2], vec![0, 3], vec![0]]
    );
}

#[test]
fn the_lead_is_swapped_only_for_the_seat_that_does_not_fit_beside_it() {
    assert_eq!(residents(&cabinet(8_710_000_000), 16 * GB), [vec![0], vec![0, 1], vec![0, 2], vec![3], vec![0]]);
}

#[test]
fn room_for_the_weights_but_not_the_cache_is_a_shortfall_that_names_enough() {
    let residency = cabinet(8_710_000_000);
    let (round, short) = residency.plan(&BTreeSet::new(), &question(), 11 * GB).unwrap_err();
    assert_eq!((round, short.call), (2, 0));
    assert!(residency.plan(&BTreeSet::new(), &question(), short.bytes).is_ok());
}

#[test]
fn the_resident_cabinet_stays_loaded_whole_within_metals_limit() {
    let residency = Residency { keep_warm: true, ..cabinet(5_030_000_000) };
    assert_eq!(residents(&residency, 26_800_000_000).last().unwrap(), &[0, 1, 2, 3]);
}

#[test]
fn seats_run_side_by_side_only_if_all_fit() {
    let residency = Residency { side_by_side: true, ..cabinet(5_030_000_000) };
    assert_eq!(residents(&residency, 26_800_000_000), [vec![0], vec![0, 1, 2, 3], vec![0]]);
    assert_eq!(residents(&residency, 18 * GB).len(), 5);
}

#[test]
fn a_shared_prefix_is_counted_once_in_a_batch_and_in_full_at_its_head() {
    let waiting = [WaitingCall { shared: 900, ..WaitingCall::new(0, 1000) }; 3];
    assert_eq!([1, 3].map(|most| batch(&waiting, 0, most).size.tokens), [1000, 1200]);
}

#[test]
fn the_kv_cache_matches_the_published_sizes() {
    let per_token = |file: &Footprint| file.kv_cache(1);
    assert_eq!(
        cabinet(0).files.iter().map(per_token).collect::<Vec<_>>(),
        [200 << 10, 128 << 10, 128 << 10, 144 << 10]
    );
}

#[test]
fn any_plan_runs_each_call_once_on_a_resident_model_within_the_budget() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let residency = Residency { keep_warm: random.bool(), side_by_side: random.bool(), ..cabinet(8_710_000_000) };
        let round: Vec<_> =
            (0..random.usize(1..20)).map(|_| WaitingCall::new(random.usize(0..4), random.usize(1..8000))).collect();
        let (loaded, budget) = ((0..4).filter(|_| random.bool()).collect(), random.u64(13 * GB..40 * GB));
        let mut made = Vec::new();
        for (_, step) in residency.plan(&loaded, std::slice::from_ref(&round), budget).unwrap() {
            let working: u64 = step.batches.iter().map(|batch| residency.files[batch.file].working(batch.size)).sum();
            assert_eq!(step.peak, residency.idle_bytes(step.resident.iter().copied()) + working);
            assert!(step.peak <= budget);
            for batch in step.batches {
                assert!(step.resident.contains(&batch.file));
                assert!(batch.calls.iter().all(|&call| round[call].file == batch.file));
                let (first, queued) = batch.calls.split_at(batch.size.sequences);
                assert_eq!(first.iter().map(|&call| round[call].tokens).sum::<usize>(), batch.size.tokens);
                assert!(queued.iter().all(|&call| round[call].tokens <= batch.size.tokens));
                made.extend(batch.calls);
            }
        }
        made.sort_unstable();
        assert_eq!(made, (0..round.len()).collect::<Vec<_>>());
    }
}
