import { parentPort, workerData } from 'node:worker_threads'
import { Source } from './source.js'

parentPort?.postMessage(new Source('', workerData, process.env).value)
