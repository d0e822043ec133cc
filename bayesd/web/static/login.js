import { logIn } from "./api.js";
import { el, fill, prose } from "./dom.js";

export function loginPage(proceed) {
  const token = el("input", {
    id: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    "data-focus": true,
  });
  const problem = el("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await logIn(token.value.trim());
      proceed();
    } catch (error) {
      fill(problem, error.status === 401 ? "That is not this daemon's token." : error.message);
      token.select();
    }
  }

  return el(
    "form.card.login",
    { onsubmit },
    el("h1.brand", {}, el("img", { src: "static/icon.svg", alt: "", width: 34, height: 34 }), "bayesd"),
    el("p.muted", {}, prose("Your token is in the file `token` in the daemon's data folder.")),
    el("label", { for: "token" }, "Token"),
    token,
    problem,
    el("button.primary", {}, "Log in"),
  );
}
