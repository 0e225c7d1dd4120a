import { Refusal, request, session } from "../api.js";
import { h, put } from "../dom.js";

export function signInView(main, problem, signedIn) {
  const alert = h("p", { class: "banner failed", role: "alert", hidden: !problem }, problem);
  const input = h("input", { id: "token", type: "password", autocomplete: "current-password", required: true });

  async function submit(event) {
    event.preventDefault();
    const token = input.value.trim();
    try {
      await request("v1/workers", { token });
    } catch (error) {
      const wrong = error instanceof Refusal || /[^ -~]/.test(token);
      put(alert, wrong ? "That is not this controller's token." : "The controller does not answer.").hidden = false;
      return;
    }
    session.begin(token);
    signedIn();
  }

  const command = (text) => h("code", {}, text);
  put(
    main,
    h(
      "form",
      { class: "card sign-in", onsubmit: submit },
      h("h1", {}, "Sign in"),
      alert,
      h(
        "p",
        {},
        "Open the link that ",
        command("islands dashboard"),
        " prints, or paste what ",
        command("islands token"),
        " prints.",
      ),
      h("input", { hidden: true, autocomplete: "username", value: "islands" }), // for password managers
      h("label", { for: "token" }, "Token"),
      input,
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
  input.focus();
}
