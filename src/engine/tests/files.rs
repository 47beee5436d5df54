use super::*;
use crate::{
    cabinet::{Home, HubCache, Located, Model, ReasoningMarkers},
    engine::{Header, model::registry::ModelEntry},
};

fn fault(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    let fault = format!("{:#}", Header::read(&[file.path().into()]).unwrap_err());
    assert!(fault.contains(file.path().to_str().unwrap()), "{fault}");
    fault
}

fn with(key: &str, value: GgufValue<'_>) -> Vec<u8> {
    let mut gguf = QWEN.gguf();
    gguf.set(key, value).unwrap();
    gguf.header_bytes()
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let mut gguf = QWEN.gguf();
    gguf.add_tensor("token_embd.weight", &[261, 64], Float::F32).unwrap();
    let header = gguf.header_bytes();
    // The tensor's end is past what 64 bits can count.
    let [sizes, vast] = [[64, 261], [(1 << 62) - 8, 1]].map(|sizes| sizes.map(u64::to_le_bytes).concat());
    let mut endless = header.clone();
    endless[header.windows(16).rposition(|window| window == sizes).unwrap()..][..16].copy_from_slice(&vast);
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00".to_vec(), "Git LFS pointer"),
        (b"<html>403</html>".to_vec(), "not a GGUF"),
        (header[..header.len() / 2].to_vec(), "header is corrupt or cut short"),
        ([header, vec![0; 30_000]].concat(), "it is cut short, at"),
        (endless, "it is cut short, at"),
        (with("llama.block_count", GgufValue::U32(9999)), "block_count is 9999"),
        (with("llama.attention.head_count_kv", GgufValue::U32(5)), "head_count_kv is 5"),
        (with("llama.embedding_length", GgufValue::Text("64")), "no llama.embedding_length"),
        (with("tokenizer.ggml.tokens", GgufValue::Texts(&["a".into(), "a".into()])), "holds \"a\" twice"),
        (with("split.count", GgufValue::U32(3)), "one of 3 shards"),
    ] {
        assert!(fault(&bytes).contains(cause), "{}", fault(&bytes));
    }
}

#[test]
fn the_head_size_comes_from_the_header_before_it_is_inferred() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let key_length = |bytes| {
        fs::write(file.path(), bytes).unwrap();
        Header::read(&[file.path().into()]).unwrap().shape.key_length
    };
    assert_eq!(key_length(QWEN.gguf().header_bytes()), 16);
    assert_eq!(key_length(with("llama.attention.key_length", GgufValue::U32(64))), 64);
}

#[test]
fn a_header_is_remembered_until_its_file_changes() {
    let folder = tempfile::tempdir().unwrap();
    let (home, files) = (Home::at(folder.path(), HubCache(folder.path().into())), [folder.path().join("model.gguf")]);
    for (family, thinks) in [(QWEN, true), (PHI, false)] {
        family.write(&files[0]);
        let headers = [(); 2].map(|()| Header::cached(&home, &files).unwrap());
        assert!(headers.iter().all(|header| header.has_think_token == thinks));
        assert_eq!(headers[1], Header::read(&files).unwrap());
    }
}

fn entry(model: &Model, header: &Header) -> anyhow::Result<ModelEntry> {
    let model = Model { template: Some("chatml".into()), ..model.clone() };
    ModelEntry::new(
        &model,
        Located { files: Vec::new(), digests: Vec::new(), pinned: None },
        0,
        &Header { trained_context: 4096, ..header.clone() },
    )
}

#[test]
fn configured_markers_make_a_model_one_that_reasons() {
    let markers = ReasoningMarkers::new("[HM]", "[/HM]", "", "");
    let [plain, marked] = [None, Some(markers.clone())]
        .map(|reasoning| entry(&Model { reasoning, ..Model::default() }, &Header::default()).unwrap());
    assert_eq!((plain.markers, plain.thinking_budget), (ReasoningMarkers::think(), 0));
    assert_eq!((marked.markers, marked.thinking_budget), (markers, 1536));
}

#[test]
fn an_embedding_model_is_refused_a_seat() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), with("llama.attention.causal", GgufValue::Bool(false))).unwrap();
    let error = entry(&Model::default(), &Header::read(&[file.path().into()]).unwrap()).err().unwrap();
    assert!(error.to_string().contains("Choose a chat model"), "{error}");
}
