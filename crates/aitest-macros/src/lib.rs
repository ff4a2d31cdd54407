//! The `#[aitest::test]` attribute. Use it through the `aitest` crate.

use proc_macro::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ItemFn, Meta, Token, parse_macro_input};

/// Makes a test of an `async fn` that takes a `&Lab` and returns nothing or a `Result`.
///
/// The outcome goes into the journal that `aitest report` reads, and a failure shows the transcripts.
/// Options are the methods of `LabOptions`, as in `#[aitest::test(timeout_ms = 5000, volatile = ["id-\\d+"])]`.
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Punctuated::<Meta, Token![,]>::parse_terminated);
    let mut function = parse_macro_input!(function as ItemFn);
    if function.sig.asyncness.is_none() || function.sig.inputs.len() != 1 {
        let message = "an aitest test is an `async fn` with one argument, `lab: &Lab`";
        return syn::Error::new_spanned(&function.sig, message).into_compile_error().into();
    }
    let options = options.iter().map(|option| match option {
        Meta::NameValue(option) => {
            let (name, value) = (&option.path, &option.value);
            quote!(.#name(#value))
        }
        Meta::Path(name) => quote!(.#name(true)),
        Meta::List(call) => quote!(.#call),
    });
    let attributes = std::mem::take(&mut function.attrs);
    let docstring = docstring(&attributes);
    let accepts_any_panic = attributes.iter().any(
        |attribute| matches!(&attribute.meta, Meta::Path(path) if path.is_ident("should_panic")),
    );
    let name = &function.sig.ident;
    quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            // The name that `cargo test` filters by is the path without the crate.
            let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            let filter = path.split_once("::").map_or(path, |(_, rest)| rest);
            ::aitest::__private::run_test(::aitest::Lab::options(filter)#(#options)*, #docstring, #accepts_any_panic, async |lab| #name(lab).await);
        }
    }
    .into()
}

fn docstring(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) => {
                Some(line.value().trim().to_owned())
            }
            _ => None,
        },
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n")
}
