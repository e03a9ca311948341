// Walks the console in headless Chromium: `node browser.cjs WALK LINK [ARGUMENT...]`.
// tests/gateway/console.rs sets each walk's scene. Any walk fails if a page logs an error that it
// does not expect, or asks anything of another host.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const PATIENCE_MS = 30_000;
const NARROW = { width: 390, height: 800 };
const WIDE = { width: 1400, height: 900 };

const [name, link, ...given] = process.argv.slice(2);
const { origin } = new URL(link);
const faults = [];
let page;

const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const card = (name) => page.getByRole("region", { name, exact: true });
const dialog = () => page.getByRole("dialog");
const see = (text, within = page) => within.getByText(text).first().waitFor();
const open = (name) => page.getByRole("navigation").getByRole("link", { name }).click();

/** Waits until a live update has been asked for and drawn, and then another. */
async function updates(path) {
  for (let turn = 0; turn < 2; turn++) await page.waitForResponse((it) => it.url().includes(path));
  await page.evaluate(() => new Promise(requestAnimationFrame));
}

const WALKS = {
  async trace(number, supplierId) {
    await see("Overview", page.getByRole("main"));
    assert.equal(page.url(), `${origin}/#/`, "the token is still in the address");
    for (const query of [number, supplierId]) {
      await page.keyboard.press("/");
      await page.keyboard.type(query);
      await page.keyboard.press("Enter");
      await see(query, card("Results"));
      await see("<i>\\x1b[2J</i>", card("Results"));
      await page.keyboard.press("Enter");
      await see("Receipt acknowledged", card("Timeline"));
    }
    assert.deepEqual(await card("Timeline").locator("strong").allTextContents(), [
      "Accepted",
      "Sent",
      "Supplier's receipt",
      "Undeliverable",
      "Receipt acknowledged",
    ]);
    await see("<i>\\x1b[2J</i>", page.getByRole("heading", { level: 1 }));
    await see(/<img src=x onerror=alert\(1\)> \\(x1b|u\{1b\})\[31m/, card("Timeline"));
    assert.equal(await page.locator("main :is(i, img)").count(), 0);
    assert.doesNotMatch(await page.locator("body").textContent(), /\p{Cc}(?<!\s)/u);

    await button("Send receipt again…").click();
    await button("Send receipt", dialog()).click();
    await see("Receipt sent again", card("Timeline"));

    await open("Messages");
    await page.getByLabel("State").selectOption("delivered");
    await page.getByLabel("Find a message").fill(number);
    await page.keyboard.press("Enter");
    await card("Results").getByRole("link", { name: "Search without them" }).click();
    await see("Undeliverable", card("Results"));
  },

  async move() {
    await open("Queues");
    await button("Move acme's normal messages for asleep").click();
    await dialog().getByLabel("Move to").selectOption("carrier");
    await button("Move 5 messages", dialog()).waitFor();
    await dialog().getByLabel("Only numbers that start with").fill("+33");
    await button("Move 2 messages", dialog()).click();
    await see("Done", card("Moves and purges"));
    await card("Waiting for suppliers")
      .getByRole("cell", { name: "3", exact: true })
      .first()
      .waitFor();

    await button("Purge…").click();
    assert.ok(await button("Purge 3 messages", dialog()).isDisabled(), "it takes every queue");
    await page.keyboard.press("Escape");
    await dialog().waitFor({ state: "detached" });
  },

  async catalogue() {
    await open("Catalogue");
    const editor = page.getByLabel("Catalogue text");
    const text = await editor.inputValue();
    assert.doesNotMatch(text, /s3cret/);
    const typo = text.replace("window = 64", "windw = 32");
    await editor.fill(typo);
    await editor.evaluate((it) => it.setSelectionRange(5, 9));
    await updates("/api/catalogue/versions");
    const state = (it) => [it.value, it.selectionStart, it.selectionEnd, it.matches(":focus")];
    assert.deepEqual(await editor.evaluate(state), [typo, 5, 9, true]);
    await button("Check").click();
    await see('did you mean "window"?', card("Check"));

    await editor.fill(`${text}\n[customers.globex]\npassword = "typed-in"\n`);
    await button("Publish…").click();
    await see("+ customers.globex", dialog());
    await button("Publish 1 change", dialog()).click();
    await see("Version 2 is in force.");

    await see("version 2", card("Text"));
    await editor.fill((await editor.inputValue()).replace("window = 64", "window = 32"));
    await button("Publish…").click();
    await see("64 -> 32", dialog());
    await button("Publish 1 change", dialog()).click();
    await see("Version 3 is in force.");

    await card("Versions").getByRole("link", { name: "Version 2" }).click();
    await button("Roll back to this…").click();
    await see("32 -> 64", dialog());
    await button("Roll back", dialog()).click();
    await see("Version 4 is in force.");

    await see("version 4", card("Text"));
    const mine = `${await editor.inputValue()}\n[customers.initech]\npassword = "mine"\n`;
    await editor.fill(mine);
    await page.reload();
    assert.equal(await editor.inputValue(), mine);
    const tab = await page.context().newPage();
    await tab.goto(`${origin}/#/catalogue/3`);
    await button("Roll back to this…", tab).click();
    await button("Roll back", tab).click();
    await see("Version 5 is in force.", tab);
    await tab.close();
    await button("Merge it into my text").click();
    await see("on top of version 5");
    await button("Publish…").click();
    await button("Publish 1 change", dialog()).click();
    await see("version 6", card("Text"));
    assert.match(await editor.inputValue(), /initech.*window = 32/s);

    await open("Audit trail");
    await see("/api/catalogue/rollback");
  },

  async "read-only"() {
    await see("Read-only");
    await open("Queues");
    for (const name of ["Pause…", "Move…", "Purge…"]) assert.ok(await button(name).isDisabled());
    await open("Catalogue");
    assert.ok(!(await page.getByLabel("Catalogue text").isEditable()));

    const tab = await page.context().newPage();
    await tab.goto(`${origin}/#/explain?customer=acme&to=447700900123`);
    await see("Goes to carrier", tab);
    await button("Sign out", tab).click();
    await tab.close();
    await page.getByLabel("Token").fill(link);
    await button("Sign in").click();
    await open("Overview");
    await see("All is well");
    assert.deepEqual(faults, []);

    console.log("stop the node");
    await see("The node does not answer.");
    await see("Not known");
    faults.splice(0, faults.length, ...faults.filter((it) => !it.includes("net::ERR_")));
  },

  async demo() {
    await open("Balances");
    await button("Top up zigzag-rides").click();
    await dialog().getByLabel("Amount in EUR").fill("12.5");
    await dialog().getByLabel("Reference").fill("INV-7");
    await button("Record payment", dialog()).click();
    await card("Customers").getByRole("link", { name: "zigzag-rides" }).click();
    await see("12.50 EUR", card("Payments"));

    await open("Test send");
    await page.getByRole("main").getByLabel("Customer").selectOption("acme");
    await page.getByLabel("To", { exact: true }).fill("+447700900123");
    await button("Send").click();
    await see("Delivered", card("Timeline"));

    // The queue grows behind the dialog, whose count must not.
    await page.goto(`${origin}/#/queues?supplier=kestrel`);
    await button("Pause…").click();
    await button("Pause", dialog()).click();
    await see("Paused", card("Waiting for suppliers"));
    await button("Purge…").click();
    const purge = dialog().getByRole("button", { name: /^Purge \d/ });
    const promise = async () => Number((await purge.innerText()).replace(/\D/g, ""));
    const promised = await promise();
    await updates("/api/queues");
    assert.ok((await promise()) <= promised);
    await purge.click();
    await see("Done", card("Moves and purges"));
    await button("Resume").click();

    await open("Rate sheets");
    await page.getByRole("link", { name: "Review" }).click();
    await see("Withdrawn", card("Difference"));
    const items = [
      page.url(),
      ...[
        "suppliers/kestrel",
        "customers/parcelfox",
        "delivery/44",
        "catalogue/1",
        "balances/zigzag-rides",
      ].map((it) => `${origin}/#/${it}`),
    ];
    const sections = await page.locator("nav a").evaluateAll((all) => all.map((it) => it.href));
    for (const address of [...sections, ...items]) await look(address);

    await page.goto(items[0]);
    await button("Approve…").click();
    await button("Approve", dialog()).click();
    await see("Applied", page.getByRole("heading", { level: 1 }));
  },
};

/** A page must load, have no gap where a field of the API should be, and fit a telephone. */
async function look(address) {
  await page.goto(address);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.waitForFunction(() => !document.querySelector(".loading"));
  const gaps = /could not be loaded|no such|undefined|NaN|\bnull\b|\[object/i;
  assert.doesNotMatch(await page.getByRole("main").innerText(), gaps, address);
  await page.setViewportSize(NARROW);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  assert.equal(width, NARROW.width, address);
  await page.setViewportSize(WIDE);
}

function watch(tab) {
  tab.on("pageerror", (error) => faults.push(error.stack));
  tab.on("dialog", (it) =>
    it.type() === "beforeunload" ? it.accept() : faults.push(`a dialog: ${it.message()}`),
  );
  tab.on(
    "console",
    (it) => it.type() === "error" && faults.push(`${it.text()} ${it.location().url}`),
  );
  tab.on("request", (it) => it.url().startsWith(`${origin}/`) || faults.push(it.url()));
}

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    const context = await browser.newContext({ viewport: WIDE });
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("page", watch);
    page = await context.newPage();
    await page.goto(link);
    await WALKS[name](...given);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(
      faults,
      (await page?.locator("body").innerText())?.replaceAll(/\s+/g, " "),
      error,
    );
    process.exitCode = 1;
  }
  await browser.close();
}

main();
