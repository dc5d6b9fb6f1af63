const form = document.querySelector('form')
const button = form.querySelector('button')
const slot = document.querySelector('#challenge')
const status = document.querySelector('#status')

/** A proof buys one attempt, so each challenge gets a new widget. It adds its field to the form. */
function show(challenge) {
  slot.replaceChildren()
  if (challenge === null) return
  const widget = document.createElement('altcha-widget')
  widget.setAttribute('challenge', JSON.stringify(challenge.puzzle))
  slot.append(widget)
}

async function signIn() {
  const body = new URLSearchParams(new FormData(form))
  const response = await fetch(form.action, { method: 'POST', body })
  const answer = await response.json()
  if (response.ok) {
    document.body.classList.add('signed-in')
    return `Signed in as ${answer.email}.`
  }
  const challenge = JSON.parse(response.headers.get('Login-Challenge'))
  show(challenge)
  form.elements.password.select()
  return challenge === null ? `${answer.error}.` : `${answer.error}. Tick the box to try again.`
}

form.addEventListener('submit', async (event) => {
  event.preventDefault()
  button.disabled = true
  status.textContent = ''
  status.textContent = await signIn().catch(() => 'The server did not answer. Try again.')
  button.disabled = false
})
